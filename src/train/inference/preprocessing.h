#pragma once

#include "formats/onnx/translate.h"
#include "settings/run_config.h"

// How a picture of any size becomes a model's input, away from the data that it was trained on.
namespace gradus {

/// data.val_transforms. If those count on images of one size, a resize to that size comes first.
Json transforms_for_pictures(const RunConfig& config);

/// Those transforms, divided between an exported model and its user.
struct Preprocessing {
  Preprocessing(const RunConfig& config, int64_t channels);

  Json steps;  ///< For the user, with every rule spelled out.
  onnx::Normalization normalization;
};

}  // namespace gradus
