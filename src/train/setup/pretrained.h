#pragma once

#include "gradus/nn.h"
#include "gradus/session.h"
#include "settings/run_config.h"
#include "train/storage/saved_model.h"

// Fitting stored weights to a model whose classes, colours or input size may be others.
namespace gradus {

/// What a model got from model.weights.
struct Pretrained {
  std::vector<std::string> notes;  ///< For the user.
  bool has_new_classes = false;    ///< Whether the head has something to learn from the start.
  /// For each class, whether the weights have one of that name, whose row the head has taken over.
  std::vector<bool> is_known;
};

/// Loads model.weights. Those of `weights` that are outside the model's scope may be missing in the file.
Pretrained load_pretrained(const RunConfig& config, const Scope& model, const std::vector<Variable>& weights,
                           Session& session);

/// Loads a saved model as it is, but for position embeddings, which are resampled for the config's input
/// size.
void load_saved(SavedModel& saved, const RunConfig& config, const std::vector<Variable>& weights,
                Session& session);

}  // namespace gradus
