#include "train/storage/saved_model.h"

#include <algorithm>

#include "base/messages.h"
#include "train/storage/run_result.h"

namespace gradus {
namespace {

ModelFile file_in(const RunFiles& run, const std::string& use) {
  const std::string place = run.folder.string();
  if (use == "averaged") {
    if (path_exists(run.averaged())) return ModelFile(run.averaged());
    throw error(place, "has no averaged weights").fix("make them with `gradus average`");
  }
  std::optional<ModelFile> newest = run.newest_checkpoint();
  const bool is_result = use == "result";
  if (path_exists(run.probe()) && path_exists(run.exported()) && (is_result || !newest)) {
    // A probe's weights are whole only in the export.
    if (ModelFile exported(run.exported());
        exported.is_probe() && (!newest || newest->step() == exported.step()))
      return exported;
  }
  if (!newest && (is_result || use == "last") && path_exists(run.exported()))
    return ModelFile(run.exported());
  if (!newest && path_exists(run.probe()))
    throw error(place, "holds a probe's classifier, but no export")
        .fix("run its `gradus train` command again");
  if (!newest) throw error(place, "holds no checkpoint").fix("give a run's folder, or a .safetensors file");
  const int64_t best = newest->progress().best.step;
  if (use == "best") {
    if (best > 0) return ModelFile(run.checkpoint(best));
    throw error(place, "has no best checkpoint, since nothing was evaluated").fix("leave --use out");
  }
  if (!is_result || best == 0 || best == newest->step()) return std::move(*newest);
  // The best is the result only while the run goes on being judged in the same way.
  const RunConfig config(run.settings().value_or(newest->settings()));
  if (!config.early_stopping.patience || newest->progress().latest.step == 0 ||
      config.checkpoint.best_by != RunConfig(newest->settings()).checkpoint.best_by)
    return std::move(*newest);
  if (path_exists(run.checkpoint(best))) return ModelFile(run.checkpoint(best));
  print_warning(fmt::format("{} has gone, so the newest checkpoint takes the place of the best",
                            run.checkpoint(best).string()),
                "restore it from a copy");
  return std::move(*newest);
}

}  // namespace

Confidence SavedModel::confidence() const {
  if (!file.describes_itself()) return {};
  if (!file.is_checkpoint()) return Confidence::from(file.metadata(), file.path());
  const std::optional<RunFiles> run = set == WeightSet::result ? RunFiles::of_model(file) : std::nullopt;
  const std::optional<RunResult> result = run ? RunResult::read(*run) : std::nullopt;
  return result && !result->is_probe && result->step == file.step() ? result->confidence : Confidence();
}

SavedModel open_model(const fs::path& path, const std::string& use) {
  if (use != "result" && use != "last" && use != "best" && use != "ema" && use != "averaged")
    throw error("--use", "\"{}\" is not allowed", use).fix("give one of last, best, ema, averaged, result");
  if (!is_folder(path) && (use == "best" || use == "averaged"))
    throw error(path.string(), "is no run folder, which --use {} picks from", use)
        .fix("give the folder, or no --use");
  ModelFile file = is_folder(path) ? file_in({path}, use) : ModelFile(path);
  if (use == "ema" && !file.has_moving_average()) {
    throw error(file.path().string(), "holds no moving average of the weights")
        .fix("give a checkpoint of a run with ema.decay");
  }
  return {std::move(file), use == "last" ? WeightSet::stored : WeightSet::result};
}

}  // namespace gradus
