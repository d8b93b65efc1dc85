#pragma once

#include "gradus/optim.h"
#include "gradus/session.h"
#include "settings/settings.h"

// Starting from the weights that model.weights names.
namespace gradus {

/// Weights that describe themselves bring settings for what the user left unset. The images are [H, W, C].
void adopt_from_weights(Settings& settings, const Shape& image);

/// A hash of the tensors in model.weights. Nothing if there is no such file on this machine.
std::optional<std::string> pretrained_digest(const Settings& settings);

/// Returns what the user should know of it.
std::vector<std::string> load_pretrained(const Settings& settings, const std::vector<Variable>& weights,
                                         Session& session);

/// Multiplies the updates of the last dense layer among these weights.
optim::Transform scale_classifier(const std::vector<Variable>& weights, double factor);

}  // namespace gradus
