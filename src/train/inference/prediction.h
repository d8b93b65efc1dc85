#pragma once

#include "data/sources/arrays.h"
#include "train/inference/evidence.h"
#include "train/inference/forward_pass.h"

namespace gradus {

struct Prediction {
  int64_t index = 0;
  std::vector<double> probabilities;  ///< In class order. Empty for a file that could not be read.
  std::string fault;                  ///< Why it could not.
  /// Above 1, the picture is unlike all that the model was trained on. Nothing if the model cannot tell.
  std::optional<double> unfamiliarity;

  // These are valid only during the call that hands the prediction over.
  std::span<const float> features;  ///< What the classifier read, if it is a dense layer.
  const Tensor* images = nullptr;   ///< With `slot`, what the model saw.
  int64_t slot = 0;
  const Split* split = nullptr;  ///< With `index`, where that came from, unless it came as pixels.
};

/// A picture file that is in memory.
struct EncodedPicture {
  std::string name;  ///< For messages.
  std::string_view bytes;
};

/// Each file, and in each folder the pictures at any depth, by name. Throws if a path gives none.
/// The search does not go down into the folders that are `passed_over`.
std::vector<std::string> pictures_in(const std::vector<std::string>& paths,
                                     const std::vector<fs::path>& passed_over = {});

/// A saved model, ready for images. It is compiled once, for all calls and batch sizes. Calls from several
/// threads take turns, and each has all of its threads.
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
  /// How many features a prediction has. Throws for a model that does not end in a dense layer.
  int64_t feature_width() const;
  /// Not during a prediction.
  SavedModel& saved() { return saved_; }
  int threads() { return model_.pool().size(); }

  /// These tell `take` of each image in turn. It may throw to stop them.
  using Take = std::function<void(const Prediction&)>;
  void predict(const std::vector<std::string>& pictures, const Take& take);
  void predict(std::span<const EncodedPicture> pictures, const Take& take);
  void predict(const ImageArray& images, const Take& take);
  /// For images as the ONNX file takes them: each is [C, H, W], from 0 to 1, and of the model's size.
  void predict_pixels(std::span<const std::span<const float>> images, const Take& take);

  /// From within `take`: [rows, columns] for the likeliest class. It takes about as long as the prediction,
  /// and the first one loads a second copy of the weights.
  Tensor evidence_of(const Prediction& prediction);

 private:
  void predict_files(Split split, const Take& take);
  void predict(const Split& split, const Shape& source_image, const Take& take);
  /// `faults` are by index, and the batch starts at index `first`.
  void predict_batch(const Tensor& images, int64_t first, const std::map<int64_t, std::string>& faults,
                     const Split* split, const Take& take);

  SavedModel saved_;
  RunConfig config_;
  std::vector<std::string> classes_;
  std::vector<double> thresholds_;
  Confidence confidence_;
  std::vector<ImageTransform> transforms_;
  InferenceModel model_;
  Value unfamiliarity_;  ///< Unset if the model cannot tell.
  Value features_;       ///< Unset unless it ends in a dense layer.
  ForwardPass pass_;
  std::optional<EvidenceMap> evidence_;
  std::mutex turn_;
};

}  // namespace gradus
