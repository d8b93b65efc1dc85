#pragma once

#include "train/storage/model_file.h"

namespace gradus {

// The keys of run.json.
inline constexpr const char* kFingerprint = "data_fingerprint";
inline constexpr const char* kDataDigest = "data_digest";
inline constexpr const char* kWeightsDigest = "weights_digest";
inline constexpr const char* kRequestDigest = "request_digest";

/// A digest that one side lacks is no difference: the first release wrote none, and a run that resumes can do
/// without its first weights.
bool markers_differ(const Json& saved, const Json& current, const char* key);

/// Whether run.json is of a format that this release reads.
bool has_known_format(const Json& marker);

/// Where things lie in a run's folder. It only reads, so it serves while another process trains there.
struct RunFiles {
  fs::path marker() const { return folder / "run.json"; }
  fs::path config() const { return folder / "config.yaml"; }
  fs::path classes() const { return folder / "classes.txt"; }
  fs::path examples() const { return folder / "examples.bin"; }
  fs::path inherited() const { return folder / "inherited.bin"; }
  fs::path metrics() const { return folder / "metrics.jsonl"; }
  fs::path tensorboard() const { return logs.value_or(folder / "tensorboard"); }
  fs::path original_config() const { return tensorboard() / "conf.yml"; }
  fs::path export_folder() const { return exports.value_or(folder / "export"); }
  fs::path exported() const { return export_folder() / "model.safetensors"; }
  fs::path exported_onnx() const { return export_folder() / "model.onnx"; }
  fs::path report() const { return folder / "report.html"; }
  fs::path result() const { return folder / "result.json"; }
  fs::path seconds() const { return folder / "seconds.txt"; }
  fs::path suspects() const { return folder / "suspect_labels.csv"; }
  fs::path rate_plot() const { return logs.value_or(folder) / "lr_finder.svg"; }
  fs::path architecture() const { return folder / "architecture.yaml"; }
  fs::path alphas() const { return logs.value_or(folder) / "alpha.json"; }
  fs::path latencies() const { return folder / "latency.json"; }
  fs::path server_id() const { return folder / "server.json"; }
  fs::path wandb() const { return folder / "wandb"; }
  fs::path averaged() const { return folder / "averaged" / "model.safetensors"; }
  fs::path checkpoint_folder() const { return folder / "checkpoints"; }
  fs::path checkpoint(int64_t step) const;
  fs::path probe() const { return checkpoint_folder() / "probe.safetensors"; }
  fs::path epoch_index() const { return folder / "checkpoint"; }

  /// Null where there is none.
  Json read_marker() const;
  /// Those in config.yaml, or nothing before a run has begun here.
  std::optional<Settings> settings() const;
  /// The steps that have a checkpoint, rising.
  std::vector<int64_t> checkpoint_steps() const;
  /// Warns of each newer one that is damaged. Nothing if there are no checkpoints; throws if none is sound.
  std::optional<ModelFile> newest_checkpoint() const;

  /// The run that has, or would have, a checkpoint at this path.
  static std::optional<RunFiles> of_checkpoint(const fs::path& file);

  /// The run in whose folder a checkpoint, an export or an average lies, if that is of the same data.
  static std::optional<RunFiles> of_model(const ModelFile& file);

  fs::path folder;
  std::optional<fs::path> logs, exports;  ///< Where the settings put them elsewhere.
};

}  // namespace gradus
