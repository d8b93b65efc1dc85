#include "base/messages.h"
#include "base/table.h"
#include "data/pixel_range.h"
#include "settings/hub/config.h"
#include "train/resolve/steps.h"
#include "train/setup/device.h"
#include "train/setup/model.h"
#include "train/setup/weights_source.h"

namespace gradus {
namespace {

void adopt_from_gradus(Settings& settings, const ModelFile& weights) {
  const Settings theirs = weights.settings();
  if (theirs.get<bool>("search.enabled") && !settings.get<bool>("search.enabled")) {
    throw error(weights.path().string(),
                "holds the supernet of a search, whose weights serve no other network")
        .fix("train what it found from scratch, with --model.architecture=architecture.yaml");
  }
  if (theirs.get("data.channels") == 1) settings.fill_in("data.channels", 1);
  settings.fill_in("model.name", theirs.get("model.name"));
  for (const char* name :
       {"model.architecture", "model.factor", "model.auxiliary_weight", "model.algebra", "model.algebra_span",
        "model.algebra_blocks", "model.to_algebra", "model.from_algebra", "model.algebra_norm",
        "model.pooling", "model.norm_epsilon"}) {
    if (!settings.is_given(name)) settings.set(name, theirs.get(name));
  }
  if (settings.is_given("data.train_transforms")) return;
  if (settings.is_given("model.input_size") &&
      settings.get("model.input_size") != theirs.get("model.input_size")) {
    return print_warning("at another input size the default transforms apply, but the weights expect " +
                             to_flow_yaml(theirs.get("data.val_transforms")),
                         "leave model.input_size out, or give the transforms too");
  }
  for (const char* name : {"data.train_transforms", "data.val_transforms"})
    settings.fill_in(name, theirs.get(name));
}

/// Those that `gradus models` names for the model, or else the default ones.
std::string usual_weights(const Settings& settings) {
  const auto name = settings.find<std::string>("model.name");
  if (!name && !settings.own_model) return kDefaultWeights;
  const Model* model = find_named(models(), name.value_or(""));
  if (model != nullptr && !model->weights.empty()) return model->weights;
  throw error(settings.place("recipe"),
              "{} needs pretrained weights, and gradus knows of none for this model",
              settings.get<std::string>("recipe"))
      .fix("name some in model.weights, or set recipe to scratch");
}

void fill_in_pixel_range(Settings& settings, const Dataset& data) {
  if (!data.has_deep_pictures || !settings.get("data.pixel_range").is_null()) return;
  if (const std::optional<PixelRange> range =
          find_pixel_range(data.train, cpus_of(RunConfig(settings)).threads))
    settings.fill_in("data.pixel_range", Json{range->low, range->high});
}

}  // namespace

void begin_recipe(Settings& settings, const Dataset& data) {
  fill_in_pixel_range(settings, data);
  const bool is_asked_for = settings.get("recipe") != "auto" && settings.is_given("recipe");
  const bool names_weights = !settings.get("model.weights").is_null();
  const std::string recipe = chosen_recipe(settings, data);
  if (recipe != "scratch" && settings.get<bool>("search.enabled"))
    throw error(settings.place("recipe"), "does not go with a search").fix("leave it out");
  settings.set("recipe", recipe);
  if (recipe != "scratch" && !names_weights) settings.set("model.weights", usual_weights(settings));
  const std::optional<std::string> weights = settings.find<std::string>("model.weights");
  if (!weights) return;

  const std::optional<HubConfig> hub = hub_config_of(*weights);
  bool describe_themselves = hub.has_value();
  if (hub) {
    hub->fill_in(settings, data.image[2]);
  } else if (const fs::path path = weights_file(*weights); path_exists(path)) {
    const ModelFile file(path);
    describe_themselves = file.describes_itself();
    if (describe_themselves) adopt_from_gradus(settings, file);
  }
  if (recipe == "probe") apply_probe_recipe(settings);
  if (recipe == "finetune" && (describe_themselves || is_asked_for)) apply_fine_tuning_recipe(settings);
}

}  // namespace gradus
