#pragma once

#include "train/setup/model.h"
#include "train/step/programs.h"

namespace gradus {

/// The model that the settings name, applied to images.
Value logits_of(const RunConfig& config, const Scope& scope, Value images);
/// What loss.l2_penalty adds to the loss of each example. No value where that is nothing.
Value l2_penalty_of(const RunConfig& config, const Assembly& model);
/// Builds the model in the scope, and scores it on these images and the other placeholders of `batch`.
Programs::Metrics score_of(const RunConfig& config, const Scope& scope, const Programs& batch, Value images,
                           const SearchTerms& masking);

}  // namespace gradus
