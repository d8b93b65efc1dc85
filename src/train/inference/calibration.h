#pragma once

#include "formats/onnx/precision.h"
#include "train/inference/network.h"

namespace gradus {

/// For each value, the interval on which 256 even steps have the least squared error, on a sample of the
/// network's images.
std::vector<onnx::Interval> calibrate(Network& network, const Values& values);

}  // namespace gradus
