#include "settings/hub/config.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/messages.h"
#include "base/table.h"
#include "base/text.h"
#include "formats/json_reader.h"
#include "formats/text_file.h"
#include "models/models.h"
#include "settings/hub/readers.h"

namespace gradus {
namespace {

Error unusable_config(const std::string& file, const std::string& cause) {
  return Error(file, cause)
      .fix("use the file as timm or transformers saved it, or weights such as timm/resnet18.a1_in1k");
}

Json read_hub_json(const fs::path& path) {
  const std::string text = read_text_file(path, 16 << 20);
  const nlohmann::json json = parse_json(text);
  if (json.is_discarded()) throw unusable_config(path.string(), json_fault(text));
  return json;
}

void check_ranges(const HubConfig& config) {
  const auto expect = [&](bool holds, const char* fault) {
    if (!holds) throw unusable_config(config.place, fmt::format("describes a model whose {}", fault));
  };
  const auto is_rate = [](std::optional<double> rate) {
    return rate.value_or(0) >= 0 && rate.value_or(0) < 1;
  };
  expect(std::ranges::min(config.size) >= 1 && std::ranges::max(config.size) <= 16384,
         "input size is not from 1 to 16384");
  expect(config.crop_fraction >= 0.1 && config.crop_fraction <= 1,
         "crop is not from 0.1 to 1 of the picture");
  expect(!config.mean.empty() && !config.deviation.empty(), "mean or std is empty");
  expect(is_rate(config.dropout) && is_rate(config.drop_path), "drop rate is not from 0 to below 1");
  expect(is_rate(config.norm_epsilon) && config.norm_epsilon != 0, "layer_norm_eps is not between 0 and 1");
}

Json normalization_of(const HubConfig& config, int64_t channels) {
  const auto for_channels = [&](const std::vector<double>& values) {
    return channels == 1
               ? Json(std::reduce(values.begin(), values.end()) / static_cast<double>(values.size()))
               : Json(values);
  };
  return Json::object(
      {{"normalize", {{"mean", for_channels(config.mean)}, {"std", for_channels(config.deviation)}}}});
}

/// What gradus has no transform for, in words.
std::optional<std::string> unknown_preprocessing(const HubConfig& config) {
  if (config.crop_mode == "squash" || config.crop_mode == "whole") return std::nullopt;
  if (config.crop_mode != "center") return fmt::format("the crop_mode \"{:.40}\"", config.crop_mode);
  if (config.size[0] != config.size[1]) return "an oblong input_size with the crop_mode center";
  return std::nullopt;
}

Json evaluation_transforms(const HubConfig& config, const Shape& size, int64_t channels) {
  const auto resize = [&](const Json& to) {
    return Json::object({{"resize", {{"size", to}, {"filter", config.filter}}}});
  };
  if (config.crop_mode == "whole") return Json::array({resize(size), normalization_of(config, channels)});
  const auto scaled = [&](int64_t side) {
    return static_cast<int64_t>(static_cast<double>(side) / config.crop_fraction);
  };
  const Json resized = config.crop_mode == "squash" ? Json{scaled(size[0]), scaled(size[1])}
                                                    : Json(scaled(std::ranges::max(size)));
  return Json::array({resize(resized),
                      Json::object({{"center_crop", size[0] == size[1] ? Json(size[0]) : Json(size)}}),
                      normalization_of(config, channels)});
}

}  // namespace

int64_t side_in(const Json& number) {
  return static_cast<int64_t>(std::clamp(number.get<double>(), 0.0, 1e9));
}

HubConfig HubConfig::read(const fs::path& path, const FindPreprocessor& preprocessor) {
  HubConfig config{path.string()};
  HubObject::Field latest;
  try {
    const Json json = read_hub_json(path);
    if (json.contains("model_type") && !json.contains("pretrained_cfg")) {
      const fs::path second = preprocessor();
      read_transformers_config({json, config.place, latest}, {read_hub_json(second), second.string(), latest},
                               config);
    } else {
      read_timm_config({json, config.place, latest}, config);
    }
  } catch (const Json::exception&) {
    throw unusable_config(latest.file,
                          fmt::format("lacks \"{}\", or has a value of the wrong type there", latest.key));
  }
  check_ranges(config);
  if (find_named(models(), config.architecture) == nullptr) {
    throw error(config.place, "is for {:.60}, which gradus does not have", printable(config.architecture))
        .fix(did_you_mean(config.architecture, names_of(models())) +
             "`gradus models` lists the models, and weights for them");
  }
  return config;
}

HubConfig HubConfig::of_default_weights() {
  return {.place = kDefaultWeights,
          .architecture = "vit_small_patch14_dinov2",
          .has_classifier = false,
          .size = Shape(2, kPatchesAcross * 14),
          .crop_mode = "whole"};
}

void HubConfig::fill_in(Settings& settings, int64_t channels) const {
  settings.fill_in("model.name", architecture);
  if (dropout) settings.fill_in("model.dropout", *dropout);
  if (drop_path > 0) settings.fill_in("model.drop_path", drop_path.value_or(0));
  if (pooling) settings.fill_in("model.pooling", *pooling);
  if (norm_epsilon && !settings.is_given("model.norm_epsilon"))
    settings.set("model.norm_epsilon", *norm_epsilon);
  if (settings.is_given("data.train_transforms")) return;
  if (const std::optional<std::string> unknown = unknown_preprocessing(*this);
      unknown && !settings.is_given("data.val_transforms")) {
    throw error(place, "has {}, for which gradus has no transform", *unknown)
        .fix("say how to prepare the pictures, in data.val_transforms");
  }
  const Shape input = settings.find<Shape>("model.input_size").value_or(size);
  const Json crop{{"size", input[0] == input[1] ? Json(input[0]) : Json(input)},
                  {"scale", {0.35, 1}},
                  {"filter", filter}};
  settings.fill_in("data.train_transforms", Json::array({Json::object({{"random_resized_crop", crop}}),
                                                         "flip", normalization_of(*this, channels)}));
  settings.fill_in("data.val_transforms", evaluation_transforms(*this, input, channels));
}

std::string HubConfig::check(const Json& val_transforms, int64_t channels) const {
  if (const std::optional<std::string> unknown = unknown_preprocessing(*this))
    return "the weights expect " + *unknown;
  const Json expected = evaluation_transforms(*this, size, channels);
  const auto is_same = [](const Json& a, const Json& b) { return nlohmann::json(a) == nlohmann::json(b); };
  // Features alone serve at any size and crop.
  if (has_classifier ? !is_same(val_transforms, expected)
                     : val_transforms.empty() || !is_same(val_transforms.back(), expected.back()))
    print_warning("the images are not prepared as the weights expect, which may cost accuracy",
                  "leave data.val_transforms and model.input_size out");
  return "the weights expect " + to_flow_yaml(expected);
}

}  // namespace gradus
