#pragma once

#include "formats/onnx/int8.h"
#include "train/inference/inference_model.h"

namespace gradus {

/// Some of a loader's examples.
struct Sample {
  int64_t size() const { return std::ssize(positions); }
  /// Gives each one that can be read as a batch of one, with its position. It shows the progress under this
  /// title.
  void for_each(std::string_view title,
                const std::function<void(const Tensor& image, int64_t position)>& take) const;

  Loader* loader = nullptr;
  std::vector<int64_t> positions;
};

/// For each value, the interval on which 256 even steps have the least squared error.
std::vector<onnx::Interval> calibrate(InferenceModel& network, const Sample& sample, const Values& values);

}  // namespace gradus
