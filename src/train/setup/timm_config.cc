#include "train/setup/timm_config.h"

#include <algorithm>
#include <numeric>

#include "base/messages.h"
#include "base/table.h"
#include "base/text.h"
#include "formats/json_reader.h"
#include "models/models.h"

namespace gradus {
namespace {

constexpr int64_t kLargestConfig = 16 << 20;

}  // namespace

TimmConfig::TimmConfig(const fs::path& path) {
  const auto unsound = [&] {
    return error(path.string(), "is not the config of a timm model")
        .fix("use weights such as timm/resnet18.a1_in1k");
  };
  try {
    const auto config = parse_json(decode_text(read_file(path, kLargestConfig)));
    const auto& given = config.at("pretrained_cfg");
    architecture_ = config.at("architecture");
    filter_ = given.value("interpolation", "bicubic");
    side_ = static_cast<int64_t>(std::clamp(given.at("input_size").at(2).get<double>(), 0.0, 1e9));
    crop_fraction_ = given.value("crop_pct", 0.875);
    mean_ = given.at("mean").get<std::vector<double>>();
    deviation_ = given.at("std").get<std::vector<double>>();
  } catch (const Json::exception&) {
    throw unsound();
  }
  if (side_ < 1 || side_ > 16384 || crop_fraction_ < 0.1 || crop_fraction_ > 1 || mean_.empty() ||
      deviation_.empty())
    throw unsound();
  if (find_named(models(), architecture_) == nullptr) {
    throw error(path.string(), "is for {:.60}, which gradus does not have", printable(architecture_))
        .fix("use weights for one of " + join(names_of(models())));
  }
}

Json TimmConfig::normalization(int64_t channels) const {
  const auto for_channels = [&](const std::vector<double>& values) {
    return channels == 1
               ? Json(std::reduce(values.begin(), values.end()) / static_cast<double>(values.size()))
               : Json(values);
  };
  return Json::object({{"normalize", {{"mean", for_channels(mean_)}, {"std", for_channels(deviation_)}}}});
}

Json TimmConfig::evaluation_transforms(int64_t side, int64_t channels) const {
  const auto scaled = static_cast<int64_t>(static_cast<double>(side) / crop_fraction_);
  return Json::array({Json::object({{"resize", {{"size", scaled}, {"filter", filter_}}}}),
                      Json::object({{"center_crop", side}}), normalization(channels)});
}

void TimmConfig::fill_in(Settings& settings, int64_t channels) const {
  settings.fill_in("model.name", architecture_);
  if (settings.is_given("data.train_transforms")) return;
  const Shape size = settings.find<Shape>("model.input_size").value_or(Shape{side_, side_});
  const Json crop{
      {"size", size[0] == size[1] ? Json(size[0]) : Json(size)}, {"scale", {0.35, 1}}, {"filter", filter_}};
  settings.fill_in("data.train_transforms", Json::array({Json::object({{"random_resized_crop", crop}}),
                                                         "flip", normalization(channels)}));
  Json evaluation = evaluation_transforms(std::max(size[0], size[1]), channels);
  evaluation[1]["center_crop"] = crop["size"];
  settings.fill_in("data.val_transforms", evaluation);
}

std::string TimmConfig::check(const Settings& settings, int64_t channels) const {
  const Json expected = evaluation_transforms(side_, channels);
  if (nlohmann::json(settings.get("data.val_transforms")) != nlohmann::json(expected))
    print_warning("the images are not prepared as the weights expect, which may cost accuracy");
  return "the weights expect " + to_flow_yaml(expected);
}

}  // namespace gradus
