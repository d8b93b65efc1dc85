#include <algorithm>

#include "base/messages.h"
#include "data/transforms.h"
#include "train/resolve/steps.h"
#include "train/setup/model.h"
#include "train/storage/run_files.h"

namespace gradus {

SettingsReader settings_of(const ModelFile& file) {
  SettingsReader reader;
  if (!file.describes_itself()) return reader;
  const Settings theirs = file.settings();
  if (theirs.get<bool>("search.enabled")) {
    throw error(file.path().string(), "holds the supernet of a search, which is no model to use")
        .fix("train what it found, with `gradus train --model.architecture=architecture.yaml`");
  }
  Json kept;
  for (const Setting& setting : setting_table()) {
    if (setting.kind == SettingKind::identity && theirs.is_given(setting.name))
      kept[setting.name] = theirs.get(setting.name);
  }
  kept.erase("model.weights");
  const std::optional<RunFiles> run = RunFiles::of_model(file);
  const Settings with_places = run ? run->settings().value_or(theirs) : theirs;
  for (const std::string_view name : kDataPlaceSettings) {
    if (with_places.is_given(name)) kept[name] = with_places.get(name);
  }
  kept["data.strict"] = with_places.get("data.strict");
  reader.read_text(kept.dump(), file.path().string() + ", its settings");
  reader.use_model(theirs.own_model);
  return reader;
}

Settings settings_of(const ModelFile& file, const RunConfig& run) {
  Settings settings = settings_of(file).finish();
  for (const char* name : {"device", "num_devices", "xla.plugin", "gpu.preallocate", "gpu.memory_fraction"})
    settings.set(name, run.settings.get(name));
  for (const std::string_view name : kDataPlaceSettings)
    settings.take(name, run.settings.get(name), "the run");
  return settings;
}

void refuse_other_weights(const Settings& settings) {
  if (settings.find<std::string>("model.weights"))
    throw error(settings.place("model.weights"), "has no use here")
        .fix("give the weights as the first argument");
}

RunConfig resolve_inference(ModelFile& file, Settings settings) {
  refuse_other_weights(settings);
  if (settings.get("model.name").is_null())
    throw error(file.path().string(), "does not say what model it is for").fix("name it with --model.name");
  const RunConfig given(settings);
  const Model& model = model_of(given);
  if (!model.recording.empty()) return RunConfig(settings, model.input);

  // The first convolution has an axis for the image's channels, and the last parameter one for the classes.
  // In an algebra, an axis may be a multiple of those.
  Settings usual = settings;
  usual.fill_in("model.num_classes", model.classes);
  const Scope scope((Graph()));
  const Shape& input = model.input;
  const Value images = scope.graph().placeholder("image", {f32, {kBatch, input[0], input[1], input[2]}});
  const Value logits = assemble(RunConfig(usual), scope, images).logits;
  const std::vector<Variable> parameters = scope.parameters();
  file.drop_prefix_for(parameters);
  const auto stored_size = [&](Variable parameter, int stored_axis, int axis, int64_t in_probe) {
    const auto entry = file.entries().find(parameter.name());
    if (entry == file.entries().end() || std::ssize(entry->second.shape) != parameter.rank()) return in_probe;
    return std::max<int64_t>(1, entry->second.shape[stored_axis] * in_probe / parameter.dim(axis));
  };
  settings.fill_in("model.num_classes", stored_size(parameters.back(), 0, 0, logits.dim(1)));
  const Variable first = *std::ranges::find(parameters, 4, &Variable::rank);
  Shape image{model.input[0], model.input[1], stored_size(first, 1, 2, model.input[2])};

  settings.fill_in("data.val_transforms", Json::array());
  const auto transforms =
      parse_transforms(settings.get("data.val_transforms"), settings.place("data.val_transforms"));
  if (!settings.find<Shape>("model.input_size")) {
    const Shape given = transformed_shape(transforms, image);
    settings.set("model.input_size", Json{given[0], given[1]});
  }
  std::ranges::copy(settings.get<Shape>("model.input_size"), image.begin());
  return RunConfig(std::move(settings), image);
}

}  // namespace gradus
