#include "base/error.h"
#include "base/table.h"
#include "models/models.h"
#include "settings/hub/readers.h"

namespace gradus {
namespace {

/// Whether an argument of timm's has its usual value, shows in the shapes of the weights, or only
/// initializes.
bool changes_nothing(const std::string& name, const Json& value, bool is_transformer) {
  if (name == "global_pool") return value == (is_transformer ? "token" : "avg");
  if (name == "img_size" || name == "dynamic_img_size") return is_transformer;
  return name == "num_classes" || name == "in_chans" || name == "zero_init_last" ||
         (name == "output_stride" && value == 32);
}

}  // namespace

void read_timm_config(const HubObject& json, HubConfig& config) {
  const HubObject given = json.object_at("pretrained_cfg");
  config.architecture = json.at("architecture");
  config.filter = given.value("interpolation", config.filter);
  config.size = {side_in(given.at("input_size").at(1)), side_in(given.at("input_size").at(2))};
  if (!given.value("crop_mode", Json()).is_null()) config.crop_mode = given.at("crop_mode");
  config.crop_fraction = given.value("crop_pct", config.crop_fraction);
  config.mean = given.at("mean").get<std::vector<double>>();
  config.deviation = given.at("std").get<std::vector<double>>();

  const Model* model = find_named(models(), config.architecture);
  if (model == nullptr) return;
  const Json arguments = json.value("model_args", Json());
  for (const auto& [name, value] : arguments.items()) {
    if (name == "drop_rate" || name == "drop_path_rate") {
      if (!value.is_null()) (name == "drop_rate" ? config.dropout : config.drop_path) = value.get<double>();
    } else if (!changes_nothing(name, value, model->patch > 0)) {
      throw error(config.place,
                  "has {:.60} in its model_args, which changes the network in a way that gradus lacks", name)
          .fix("use weights for timm's plain " + config.architecture);
    }
  }

  // The preprocessing of a config describes how its classifier was scored. Features alone are best taken from
  // the whole picture, and more patches than these cost time and gain nothing: see docs/performance.md.
  config.has_classifier = json.value("num_classes", Json()) != 0;
  if (!config.has_classifier) {
    config.crop_mode = "whole";
    config.size =
        std::min(config.size, Shape(2, model->patch > 0 ? kPatchesAcross * model->patch : model->input[0]));
  }
}

}  // namespace gradus
