#include "base/messages.h"
#include "settings/timm_config.h"
#include "train/resolve/steps.h"
#include "train/setup/pretrained.h"

namespace gradus {
namespace {

void adopt_from_gradus(Settings& settings, const ModelFile& weights) {
  apply_fine_tuning_recipe(settings);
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
        "model.algebra_blocks", "model.to_algebra", "model.from_algebra", "model.algebra_norm"}) {
    if (!settings.is_given(name)) settings.set(name, theirs.get(name));
  }
  if (settings.is_given("data.train_transforms")) return;
  if (settings.is_given("model.input_size") &&
      settings.get("model.input_size") != theirs.get("model.input_size")) {
    return print_warning("at another input size the default transforms apply, but the weights expect " +
                         to_flow_yaml(theirs.get("data.val_transforms")));
  }
  for (const char* name : {"data.train_transforms", "data.val_transforms"})
    settings.fill_in(name, theirs.get(name));
}

}  // namespace

void adopt_from_weights(Settings& settings, int64_t channels) {
  const std::optional<std::string> weights = settings.find<std::string>("model.weights");
  if (!weights) return;
  if (const std::optional<fs::path> config = timm_config_file(*weights)) {
    TimmConfig(*config).fill_in(settings, channels);
    apply_fine_tuning_recipe(settings);
  } else if (path_exists(*weights)) {
    if (const ModelFile file(*weights); file.describes_itself()) adopt_from_gradus(settings, file);
  }
}

}  // namespace gradus
