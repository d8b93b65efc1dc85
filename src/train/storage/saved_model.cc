#include "train/storage/saved_model.h"

#include <algorithm>

#include "base/messages.h"
#include "optim/effects.h"
#include "train/setup/resolve.h"
#include "train/storage/run_files.h"

namespace gradus {
namespace {

ModelFile file_in(const RunFiles& run, const std::string& use) {
  const std::string place = run.folder.string();
  if (use == "averaged") {
    if (path_exists(run.averaged())) return ModelFile(run.averaged());
    throw error(place, "has no averaged weights").fix("make them with `gradus average`");
  }
  std::optional<ModelFile> newest = run.newest_checkpoint();
  if (!newest && use == "last" && path_exists(run.exported())) return ModelFile(run.exported());
  if (!newest) throw error(place, "holds no checkpoint").fix("give a run's folder, or a .safetensors file");
  if (use != "best") return std::move(*newest);
  const int64_t best = newest->progress().best.step;
  if (best == 0)
    throw error(place, "has no best checkpoint, since nothing was evaluated").fix("use --use last");
  return ModelFile(run.checkpoint(best));
}

/// Gives each example the label that its class's name has in the model.
void match_classes(Dataset& data, const std::vector<std::string>& classes) {
  if (classes.empty() || data.classes.empty()) return;
  std::map<std::string_view, int32_t> labels;
  for (const std::string& name : classes) labels.emplace(name, labels.size());
  const auto stranger =
      std::ranges::find_if(data.classes, [&](const auto& name) { return !labels.contains(name); });
  if (stranger == data.classes.end()) {
    check_labels(data, std::ssize(data.classes));
    for (Split* split : {&data.train, &data.validation}) {
      for (int32_t& label : split->labels) label = labels.at(data.classes[label]);
    }
  } else if (data.classes.size() ==
             classes.size()) {  // As after a run with names of its own in data.classes.
    print_warning(fmt::format("the model has no class \"{}\", so the data's classes are matched by position",
                              *stranger));
  } else {
    throw error(data.name, "has the class \"{}\", which the model does not", *stranger)
        .fix("give data with the classes that the model was trained on");
  }
}

}  // namespace

SavedModel open_model(const fs::path& path, const std::string& use) {
  if (use != "last" && use != "best" && use != "ema" && use != "averaged")
    throw error("--use", "\"{}\" is not allowed", use).fix("give one of last, best, ema, averaged");
  if (!is_folder(path) && (use == "best" || use == "averaged"))
    throw error(path.string(), "is no run folder, which --use {} picks from", use)
        .fix("give the folder, or no --use");
  ModelFile file = is_folder(path) ? file_in({path}, use) : ModelFile(path);
  if (use != "ema") return {std::move(file)};
  const std::string updates = std::string(kMovingAveragePrefix) + optim::kAveragedUpdates;
  if (!file.is_checkpoint() || !file.entries().contains(updates) || file.read(updates) == Tensor(0)) {
    throw error(file.path().string(), "holds no moving average of the weights")
        .fix("give a checkpoint of a run with ema.decay");
  }
  return {std::move(file), kMovingAveragePrefix};
}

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
    if (setting.kind == SettingKind::identity || setting.name.starts_with("data."))
      kept[setting.name] = theirs.get(setting.name);
  }
  kept.erase("model.weights");
  reader.read_text(kept.dump(), file.path().string() + ", its settings");
  reader.use_model(theirs.own_model);
  return reader;
}

Dataset open_data_for(const ModelFile& file, Settings& settings, const Dataset* arrays) {
  if (settings.find<std::string>("model.weights"))
    throw error(settings.place("model.weights"), "has no use here")
        .fix("give the weights as the first argument");
  if (!file.describes_itself() && arrays == nullptr && !settings.is_given("data.source") &&
      !settings.is_given("data.download_dir"))
    throw error(file.path().string(), "does not say what data it is for")
        .fix("name the data with --data.source");
  Dataset data = open_data(settings, arrays);
  const std::vector<std::string> classes = file.classes();
  match_classes(data, classes);
  if (!classes.empty()) data.classes = classes;
  const std::optional<Split> whole = data.validation.size() == 0 ? std::optional(data.train) : std::nullopt;
  resolve(settings, data);
  if (whole && (data.validation.size() == 0 || fingerprint(data) != file.data_fingerprint())) {
    data.train = data.validation = *whole;
    data.notes.emplace_back("the data has no validation split, so all of it is used");
  }
  return data;
}

}  // namespace gradus
