#include "settings/timm_config.h"

#include <algorithm>
#include <numeric>

#include "base/messages.h"
#include "base/table.h"
#include "base/text.h"
#include "formats/json_reader.h"
#include "formats/text_file.h"
#include "models/models.h"

namespace gradus {
namespace {

constexpr int64_t kLargestConfig = 16 << 20;

/// Whether an argument of timm's has its usual value, shows in the shapes of the weights, or only
/// initializes.
bool changes_nothing(const std::string& name, const Json& value) {
  return name == "num_classes" || name == "in_chans" || name == "zero_init_last" ||
         (name == "global_pool" && value == "avg") || (name == "output_stride" && value == 32);
}

}  // namespace

TimmConfig::TimmConfig(const fs::path& path) : place_(path.string()) {
  const auto unsound = [&] {
    return error(path.string(), "is not the config of a timm model")
        .fix("use weights such as timm/resnet18.a1_in1k");
  };
  try {
    const auto config = parse_json(read_text_file(path, kLargestConfig));
    const auto& given = config.at("pretrained_cfg");
    architecture_ = config.at("architecture");
    filter_ = given.value("interpolation", "bicubic");
    for (const int axis : {1, 2})
      size_.push_back(
          static_cast<int64_t>(std::clamp(given.at("input_size").at(axis).get<double>(), 0.0, 1e9)));
    crop_mode_ =
        given.value("crop_mode", Json()).is_null() ? "center" : given.at("crop_mode").get<std::string>();
    crop_fraction_ = given.value("crop_pct", 0.875);
    mean_ = given.at("mean").get<std::vector<double>>();
    deviation_ = given.at("std").get<std::vector<double>>();
    const Json arguments = config.value("model_args", Json());
    for (const auto& [name, value] : arguments.items()) {
      if (name == "drop_rate" || name == "drop_path_rate") {
        if (!value.is_null() && (value.get<double>() < 0 || value.get<double>() >= 1)) throw unsound();
        if (!value.is_null()) (name == "drop_rate" ? dropout_ : drop_path_) = value.get<double>();
      } else if (!changes_nothing(name, value)) {
        throw error(place_,
                    "has {:.60} in its model_args, which changes the network in a way that gradus lacks",
                    name)
            .fix("use weights for timm's plain " + architecture_.substr(0, 60));
      }
    }
  } catch (const Json::exception&) {
    throw unsound();
  }
  if (std::ranges::min(size_) < 1 || std::ranges::max(size_) > 16384 || crop_fraction_ < 0.1 ||
      crop_fraction_ > 1 || mean_.empty() || deviation_.empty())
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

std::optional<std::string> TimmConfig::unknown_preprocessing() const {
  if (crop_mode_ == "squash") return std::nullopt;
  if (crop_mode_ != "center") return fmt::format("the crop_mode \"{:.40}\"", crop_mode_);
  return size_[0] == size_[1] ? std::nullopt
                              : std::optional<std::string>("an oblong input_size with the crop_mode center");
}

Json TimmConfig::evaluation_transforms(const Shape& size, int64_t channels) const {
  const auto scaled = [&](int64_t side) {
    return static_cast<int64_t>(static_cast<double>(side) / crop_fraction_);
  };
  const Json resized =
      crop_mode_ == "squash" ? Json{scaled(size[0]), scaled(size[1])} : Json(scaled(std::ranges::max(size)));
  return Json::array({Json::object({{"resize", {{"size", resized}, {"filter", filter_}}}}),
                      Json::object({{"center_crop", size[0] == size[1] ? Json(size[0]) : Json(size)}}),
                      normalization(channels)});
}

void TimmConfig::fill_in(Settings& settings, int64_t channels) const {
  settings.fill_in("model.name", architecture_);
  if (dropout_) settings.fill_in("model.dropout", *dropout_);
  if (drop_path_ > 0) settings.fill_in("model.drop_path", drop_path_.value_or(0));
  if (settings.is_given("data.train_transforms")) return;
  if (const std::optional<std::string> unknown = unknown_preprocessing();
      unknown && !settings.is_given("data.val_transforms")) {
    throw error(place_, "has {}, for which gradus has no transform", *unknown)
        .fix("say how to prepare the pictures, in data.val_transforms");
  }
  const Shape size = settings.find<Shape>("model.input_size").value_or(size_);
  const Json crop{
      {"size", size[0] == size[1] ? Json(size[0]) : Json(size)}, {"scale", {0.35, 1}}, {"filter", filter_}};
  settings.fill_in("data.train_transforms", Json::array({Json::object({{"random_resized_crop", crop}}),
                                                         "flip", normalization(channels)}));
  settings.fill_in("data.val_transforms", evaluation_transforms(size, channels));
}

std::string TimmConfig::check(const Json& val_transforms, int64_t channels) const {
  if (const std::optional<std::string> unknown = unknown_preprocessing())
    return "the weights expect " + *unknown;
  const Json expected = evaluation_transforms(size_, channels);
  if (nlohmann::json(val_transforms) != nlohmann::json(expected))
    print_warning("the images are not prepared as the weights expect, which may cost accuracy");
  return "the weights expect " + to_flow_yaml(expected);
}

}  // namespace gradus
