#pragma once

#include "backends/cpu/backend.h"
#include "data/sources/arrays.h"
#include "train/inference/classifier.h"
#include "train/setup/memory_plan.h"
#include "train/storage/saved_model.h"

namespace gradus {

struct Prediction {
  int64_t index = 0;
  std::vector<double> probabilities;  ///< In class order. Empty for a file that could not be read.
  std::string fault;                  ///< Why it could not.
};

/// Each file, and in each folder the pictures at any depth, by name. Throws if a path gives none.
std::vector<std::string> pictures_in(const std::vector<std::string>& paths);

/// A saved model, ready for images. It keeps its weights and its compiled plans from one call to the next.
class Predictor {
 public:
  Predictor(SavedModel model, Settings settings);
  const std::vector<std::string>& classes() const { return classes_; }
  int64_t channels() const { return config_.image[2]; }

  /// These tell `take` of each image in turn.
  using Take = std::function<void(const Prediction&)>;
  void predict(const std::vector<std::string>& pictures, const Take& take);
  void predict(const ImageArray& images, const Take& take);

 private:
  void predict(const Split& split, const Shape& source_image, const Take& take);
  Session& session_for(const Loader& loader);

  SavedModel model_;
  RunConfig config_;
  std::vector<std::string> classes_;
  Classifier classifier_;
  BackendResources resources_;
  std::shared_ptr<DecodeBudget> budget_ = first_decode_budget(config_);
  std::optional<Session> session_;
  int64_t planned_for_ = 0;  // So many examples.
  int64_t batch_size_ = 0;
};

std::vector<double> probabilities_from(std::span<const float> logits);

}  // namespace gradus
