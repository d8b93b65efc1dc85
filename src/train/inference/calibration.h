#pragma once

#include "formats/onnx/precision.h"
#include "train/inference/inference_model.h"

namespace gradus {

/// For each value, the interval on which 256 even steps have the least squared error, on a sample of the
/// loader's images.
std::vector<onnx::Interval> calibrate(InferenceModel& network, Loader& loader, const Values& values);

}  // namespace gradus
