#pragma once

#include "formats/safetensors.h"
#include "gradus/session.h"

// Weights in files have PyTorch's layouts: convolutions are [out, in, height, width] and dense layers
// [out, in]. In the graph they are [height, width, in, out] and [in, out].
namespace gradus {

/// Refuses a file that lacks a tensor, has one too many, or has one of another shape or not finite.
void load_weights(const fs::path& path, const std::vector<Variable>& weights, Session& session);

void save_weights(const fs::path& path, const std::vector<Variable>& weights, Session& session,
                  const Metadata& metadata);

}  // namespace gradus
