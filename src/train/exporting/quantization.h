#pragma once

#include "data/dataset.h"
#include "formats/onnx/model.h"
#include "train/inference/inference_model.h"

namespace gradus {

/// Turns the ONNX form of a loaded network into int8, but for the layers that must stay in floats for it to
/// give fp32's answer on 98% of some images that did not calibrate it. It prints its progress, and what it
/// has measured.
void quantize(onnx::Model& model, onnx::Element element, InferenceModel& network, SavedModel& saved,
              const RunConfig& config, const Dataset& data);

}  // namespace gradus
