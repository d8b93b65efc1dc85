#include <algorithm>
#include <map>

#include "base/error.h"
#include "settings/hub/readers.h"

namespace gradus {
namespace {

/// Refuses a config that gives one of these keys another value.
void expect_usual(const HubObject& json, const Json& usual) {
  for (const auto& [key, value] : usual.items()) {
    if (json.value(key, value) == value) continue;
    throw error(json.file, "has {} {:.40}, and gradus has this model only with {}", key, json.at(key).dump(),
                value.dump())
        .fix("use other weights; `gradus models` names some");
  }
}

void read_transformer(const HubObject& json, bool is_dinov2, HubConfig& config) {
  const int64_t width = side_in(json.value("hidden_size", Json(768)));
  const std::map<int64_t, std::string> sizes{{192, "tiny"}, {384, "small"}, {768, "base"}};
  const std::string size = sizes.contains(width) ? sizes.at(width) : std::to_string(width);
  config.architecture = "vit_" + size + (is_dinov2 ? "_patch14_dinov2" : "_patch16_224");
  expect_usual(json, {{"num_hidden_layers", 12},
                      {"num_attention_heads", width / 64},
                      {"patch_size", is_dinov2 ? 14 : 16},
                      {"hidden_act", "gelu"},
                      {"qkv_bias", true},
                      {"use_swiglu_ffn", false}});
  config.norm_epsilon = json.value("layer_norm_eps", is_dinov2 ? 1e-6 : 1e-12);
  if (!is_dinov2) return;
  config.pooling = "token_and_mean";
  config.drop_path = json.value("drop_path_rate", 0.0);
}

void read_resnet(const HubObject& json, HubConfig& config) {
  expect_usual(
      json,
      {{"hidden_act", "relu"}, {"downsample_in_first_stage", false}, {"downsample_in_bottleneck", false}});
  int64_t layers = 2;
  for (const Json& depth : json.value("depths", Json{3, 4, 6, 3}))
    layers += side_in(depth) * (json.value("layer_type", Json()) == "basic" ? 2 : 3);
  config.architecture = "resnet" + std::to_string(layers);
}

/// From N, {height, width} or {shortest_edge}.
Shape processor_size(const Json& size) {
  if (size.contains("height")) return {side_in(size.at("height")), side_in(size.at("width"))};
  const int64_t side = side_in(size.is_object() ? size.at("shortest_edge") : size);
  return {side, side};
}

void read_preprocessor(const HubObject& json, const std::string& model_type, HubConfig& config) {
  expect_usual(json, {{"do_resize", true}, {"do_rescale", true}, {"rescale_factor", 1.0 / 255}});
  const Json filter = json.value("resample", Json(model_type == "vit" ? 2 : 3));
  if (filter != 2) expect_usual(json, {{"resample", 3}});
  config.filter = filter == 2 ? "bilinear" : "bicubic";
  const bool normalizes = json.value("do_normalize", true);
  config.mean = normalizes ? json.at("image_mean").get<std::vector<double>>() : std::vector<double>(3, 0);
  config.deviation = normalizes ? json.at("image_std").get<std::vector<double>>() : std::vector<double>(3, 1);

  config.size = processor_size(json.at("size"));
  if (model_type == "resnet") {
    config.crop_fraction = json.value("crop_pct", config.crop_fraction);
    if (config.size[0] >= 384) config.crop_mode = "whole";
  } else if (json.value("do_center_crop", Json()) == true) {
    const auto resized = static_cast<double>(config.size[0]);
    config.size = processor_size(json.at("crop_size"));
    config.crop_fraction =
        static_cast<double>(config.size[0]) / (resized + 1e-6);  // Its inverse is rounded down.
    if (json.at("size").contains("height")) config.crop_mode = "squash";
  } else {
    config.crop_mode = "whole";
  }
}

}  // namespace

void read_transformers_config(const HubObject& json, const HubObject& preprocessor, HubConfig& config) {
  const std::string type = json.at("model_type");
  if (type == "vit" || type == "dinov2") {
    read_transformer(json, type == "dinov2", config);
  } else if (type == "resnet") {
    read_resnet(json, config);
  } else {
    config.architecture = type;
    return;
  }
  config.has_classifier =
      json.value("architectures", Json()).dump().find("ForImageClassification") != std::string::npos;
  read_preprocessor(preprocessor, type, config);
}

}  // namespace gradus
