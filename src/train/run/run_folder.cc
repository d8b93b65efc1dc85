#include "train/run/run_folder.h"

#include <algorithm>

#include "base/host.h"
#include "base/text.h"
#include "data/example_list.h"
#include "train/run/checkpoint.h"
#include "train/search/latency_file.h"
#include "train/setup/lineage.h"
#include "train/setup/weights_source.h"

namespace gradus {
namespace {

constexpr std::string_view kChooseAnother = "choose another run_dir, or remove this one";

void check_same_run(const fs::path& place, const Settings& saved, bool has_same_data,
                    const RunConfig& config) {
  std::vector<std::string> differences;
  if (!has_same_data) differences.emplace_back("the data");
  for (std::string& setting : differences_between(saved, config.settings, SettingKind::identity))
    differences.push_back(std::move(setting));
  if (differences.empty()) return;
  std::string advice(
      config.layout == "upstride"
          ? "with --yaml_config choose another experiment_name; or else another run_dir and tensorboard.dir"
          : kChooseAnother);
  if (!has_same_data && differences.size() == 1 && path_exists(RunFiles{place}.examples()))
    advice += "; or, if picture files have gone or changed, restore them or add --data.skip_missing";
  throw error(place.string(), "holds a run that differs in {}", join(differences)).fix(advice);
}

void check_marked_folder(const RunFiles& files, const RunConfig& config, const Json& contents) {
  const std::string marker = files.marker().string();
  const Json facts = files.read_marker();
  if (!facts.is_object() || !facts.contains("format"))
    throw error(marker, "was not written by gradus").fix(kChooseAnother);
  if (!has_known_format(facts)) {
    throw error(marker, "has format {}, and this gradus reads formats up to {}", facts["format"].dump(),
                kRunFormat)
        .fix("use a newer gradus");
  }
  const bool has_same_data = facts.value(kFingerprint, Json()) == contents[kFingerprint] &&
                             !markers_differ(facts, contents, kDataDigest);
  check_same_run(files.folder, files.settings().value_or(config.settings), has_same_data, config);
  if (!markers_differ(facts, contents, kWeightsDigest)) return;
  throw error(files.folder.string(), "holds a run that differs in the content of model.weights")
      .fix(
          "choose another run_dir; or, to go on with that run, put its weights back or move the new ones "
          "away");
}

void check_unmarked_folder(const RunFiles& files, const RunConfig& config) {
  const RunFiles inside{files.folder};
  std::vector<fs::path> written{files.config(),   files.classes(),     files.examples(),
                                files.metrics(),  inside.exported(),   inside.exported_onnx(),
                                files.report(),   files.result(),      files.seconds(),
                                files.suspects(), inside.tensorboard()};
  if (config.search.enabled)
    written.insert(written.end(), {files.architecture(), files.latencies(), inside.alphas()});
  for (const fs::path& file : written) {
    if (!path_exists(file)) continue;
    throw error(files.folder.string(), "is no run folder, and a run would write over its {}",
                file.filename().string())
        .fix("choose another run_dir");
  }
  if (config.layout == "upstride" && path_exists(files.epoch_index())) {
    throw error(files.folder.string(), "holds TensorFlow's checkpoints, which gradus does not read")
        .fix("choose another run_dir, or with --yaml_config another experiment_name");
  }
}

/// A run has no claim on what lies in a folder outside its own, unless it has used that folder before.
void check_outer_folders(const RunFiles& files) {
  const RunConfig before(files.settings().value_or(Settings()));
  const auto check = [&](const char* setting, const std::optional<fs::path>& folder,
                         const std::optional<std::string>& used, std::initializer_list<const char*> names) {
    std::error_code missing;
    if (!folder || fs::equivalent(*folder, used.value_or(""), missing)) return;
    for (const char* name : names) {
      if (!path_exists(*folder / name)) continue;
      throw error(folder->string(), "holds the {} of another run, which this one would write over", name)
          .fix(fmt::format(
              "move it away, or choose another {}, or with --yaml_config another experiment_name", setting));
    }
  };
  check("tensorboard.dir", files.logs, before.tensorboard.dir,
        {"conf.yml", "train", "validation", "metrics", "grads", "arch", "alpha.json"});
  check("export.dir", files.exports, before.exports.dir, {"model.safetensors", "model.onnx"});
}

void check_not_beyond(const ModelFile& file, int64_t steps) {
  if (file.step() <= steps) return;
  throw error(file.path().string(), "holds the weights of step {}, and this run ends at step {}", file.step(),
              steps)
      .fix("raise num_epochs or num_train_steps, or choose another run_dir");
}

void prepare_output(const fs::path& file) {
  if (is_folder(file) || !file.has_filename())
    throw error(file.string(), "is a folder").fix("give search.output the name of a file");
  make_writable_folder(fs::absolute(file).parent_path());
}

void check_room(const RunFiles& files, int64_t bytes) {
  try {
    AtomicFile(files.checkpoint_folder() / "checkpoint").reserve(bytes);
  } catch (const std::runtime_error& failure) {
    throw Error("run_dir", failure.what())
        .fix(fmt::format("make room for a checkpoint of {}, or choose another run_dir", in_mebibytes(bytes)));
  }
}

}  // namespace

RunFolder::RunFolder(const RunConfig& config, Json marker) : marker_(std::move(marker)) {
  const auto outer = [](const std::optional<std::string>& folder) {
    return folder ? std::optional(lasting(*folder)) : std::nullopt;
  };
  files_ = {lasting(config.run_dir), outer(config.tensorboard.dir), outer(config.exports.dir)};
  if (!is_folder(files_.folder)) {
    check_outer_folders(files_);
    return;
  }
  lock_.emplace(files_.folder);
  path_exists(files_.marker()) ? check_marked_folder(files_, config, marker_)
                               : check_unmarked_folder(files_, config);
  check_outer_folders(files_);
  checkpoint_ = files_.newest_checkpoint();
  if (checkpoint_)
    check_same_run(checkpoint_->path(), checkpoint_->settings(),
                   marker_[kFingerprint] == checkpoint_->data_fingerprint(), config);
}

void RunFolder::prepare(const Experiment& experiment) {
  if (checkpoint_) check_not_beyond(*checkpoint_, experiment.timeline.steps());
  prepare_at(experiment.config, experiment.data, experiment.progress.step, checkpoint_bytes(experiment));
  if (const auto& search = experiment.search; search && search->measure == "latency")
    write_file(files_.latencies(), latency_text(search->costs, search->space, search->network));
}

void RunFolder::prepare_probe(const RunConfig& config, const Dataset& data, int64_t bytes) {
  prepare_at(config, data, path_exists(files_.probe()) ? 1 : 0, bytes);
}

void RunFolder::prepare_at(const RunConfig& config, const Dataset& data, int64_t step, int64_t bytes) {
  if (step == 0 && path_exists(config.search.enabled ? files_.architecture() : files_.exported())) {
    throw error(files_.folder.string(),
                "holds a finished run without its checkpoints, and a new start would write over it")
        .fix(
            "put the checkpoints back, or choose another run_dir and start from its export with "
            "model.weights");
  }
  checkpoint_.reset();  // An open file would keep its room on the disk once it is removed.

  if (const auto output = config.search.output; output && config.search.enabled) prepare_output(*output);
  make_writable_folder(files_.folder);
  if (!lock_) {  // Another process may have been here since the first look.
    lock_.emplace(files_.folder);
    check_unmarked_folder(files_, config);
  }
  const fs::path results = config.search.enabled ? files_.folder : files_.export_folder();
  for (const fs::path& folder :
       {files_.folder, files_.checkpoint_folder(), results, files_.logs.value_or(files_.folder)}) {
    make_writable_folder(folder);
    remove_partial_files(folder);
  }
  check_room(files_, bytes);
  // Those beyond the one that is resumed are damaged, and must not count among the newest.
  for (const int64_t later : files_.checkpoint_steps()) {
    if (later > step) fs::rename(files_.checkpoint(later), files_.checkpoint(later) += ".damaged");
  }

  const Json before = files_.read_marker();
  if (!marker_.contains(kRequestDigest) && before.contains(kRequestDigest))
    marker_[kRequestDigest] = before[kRequestDigest];
  if (!marker_.contains(kWeightsDigest)) {  // The weights have been downloaded since, or have gone.
    if (before.contains(kWeightsDigest) && step > 0) {
      marker_[kWeightsDigest] = before[kWeightsDigest];
    } else if (const std::optional<std::string> digest = pretrained_digest(config)) {
      marker_[kWeightsDigest] = *digest;
    }
  }
  write_file(files_.marker(), marker_.dump() + "\n");
  Lineage(config, data).save(files_);
  ExampleList::write(files_.examples(), data);
  write_file(files_.config(), config.settings.to_yaml());
  write_file(files_.classes(), join(data.classes, "\n") + "\n");
}

}  // namespace gradus
