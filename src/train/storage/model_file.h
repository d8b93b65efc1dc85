#pragma once

#include "data/dataset.h"
#include "formats/safetensors.h"
#include "settings/run_config.h"
#include "train/storage/format.h"
#include "train/storage/progress.h"

namespace gradus {

/// What the names of a checkpoint's tensors start with, where they are not the model's own.
inline constexpr std::string_view kStatePrefix = "state.";
/// The same, where they stand in for the model's own in its result.
inline constexpr std::string_view kMovingAveragePrefix = "state.ema.";
inline constexpr std::string_view kMeasuredPrefix = "state.measured.";

// Keys of the metadata.
inline constexpr const char* kIsProbe = "is_probe";
inline constexpr const char* kThresholds = "thresholds";

/// Throws unless the text is a JSON list of a probability for each class.
std::vector<double> parse_thresholds(const std::string& text, int64_t classes, const fs::path& file);

/// A checkpoint, an export, an average, or another tool's weights.
class ModelFile : public SafetensorsFile {
 public:
  /// Refuses a checkpoint that does not match its checksum, and a format of a later gradus. It reads an
  /// earlier format as the current one, and transformers' tensors under timm's names.
  explicit ModelFile(fs::path path);

  /// Whether gradus wrote it. Other files have no settings, classes or step.
  bool describes_itself() const { return metadata().contains("gradus_format"); }
  bool is_from_transformers() const { return is_from_transformers_; }
  /// Whether it is an export whose weights are a probe's.
  bool is_probe() const { return field(kIsProbe) == "true"; }
  Settings settings() const;
  std::vector<std::string> classes() const;
  /// For task multi_label: the probability from which each label counts as present. Where the file has none,
  /// that is one half. For one class a picture, there are none.
  std::vector<double> thresholds(const RunConfig& config) const;
  int64_t step() const;
  std::string data_fingerprint() const { return field("data_fingerprint"); }
  std::string data_sample() const { return field("data_sample"); }

  /// Another tool may have saved the weights under a prefix, such as "module.". If none of them has one of
  /// these names, it drops what all their names start with, until one does.
  void drop_prefix_for(const std::vector<Variable>& weights);

  bool is_checkpoint() const;
  /// Throws unless it is a checkpoint.
  Progress progress() const;
  bool has_moving_average() const { return has_moving_average_; }
  /// The tensor that a checkpoint's result has for a weight. In any other file that is the weight's own.
  std::string result_name(const std::string& weight) const;

  /// The part of the metadata that describes the model.
  Metadata model_metadata() const;

 private:
  void take_timm_names_if_needed();
  std::string field(const std::string& name) const;

  std::string progress_;
  bool has_moving_average_ = false;
  bool is_from_transformers_ = false;
};

/// The metadata with which weights describe themselves. They are passed on, so it has no path, address or
/// title. A checkpoint's has all the settings.
Metadata model_metadata(const RunConfig& config, const Dataset& data, int64_t step);
Metadata checkpoint_metadata(const RunConfig& config, const Dataset& data, const Progress& progress);

}  // namespace gradus
