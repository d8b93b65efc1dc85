#pragma once

#include "data/sources/arrays.h"
#include "train/inference/evidence.h"
#include "train/inference/inference_model.h"
#include "train/step/memory_plan.h"

namespace gradus {

struct Prediction {
  int64_t index = 0;
  std::vector<double> probabilities;  ///< In class order. Empty for a file that could not be read.
  std::string fault;                  ///< Why it could not.
  /// Above 1, the picture is unlike all that the model was trained on. Nothing if the model cannot tell.
  std::optional<double> unfamiliarity;
  std::optional<Tensor> evidence;  ///< For the likeliest class, if it was asked for.
  const Batch* batch = nullptr;    ///< With `slot`, what the model saw.
  int64_t slot = 0;
};

/// Each file, and in each folder the pictures at any depth, by name. Throws if a path gives none.
std::vector<std::string> pictures_in(const std::vector<std::string>& paths);

/// Picture files, to be decoded as a model needs them.
Split picture_files_for(const std::vector<std::string>& pictures, const RunConfig& config);

/// A saved model, ready for images. It keeps its weights and its compiled plans from one call to the next.
class Predictor {
 public:
  Predictor(SavedModel model, Settings settings);
  const std::vector<std::string>& classes() const { return classes_; }
  /// Empty unless the task is multi_label.
  const std::vector<double>& thresholds() const { return thresholds_; }
  /// Empty, or the numbers that become black and white in pictures of more than 8 bits.
  const std::vector<double>& pixel_range() const { return config_.data.pixel_range; }
  int64_t channels() const { return config_.image[2]; }
  const RunConfig& config() const { return config_; }
  /// From now on, predictions have their evidence, which doubles their time.
  void map_evidence() { evidence_.emplace(config_, model_.images); }

  /// These tell `take` of each image in turn.
  using Take = std::function<void(const Prediction&)>;
  void predict(const std::vector<std::string>& pictures, const Take& take);
  void predict(const ImageArray& images, const Take& take);

 private:
  void predict(const Split& split, const Shape& source_image, const Take& take);

  SavedModel saved_;
  RunConfig config_;
  std::vector<std::string> classes_;
  std::vector<double> thresholds_;
  Confidence confidence_;
  InferenceModel model_;
  Value unfamiliarity_;  ///< Unset if the model cannot tell.
  std::optional<EvidenceMap> evidence_;
  std::shared_ptr<DecodeBudget> budget_ = first_decode_budget(config_);
};

}  // namespace gradus
