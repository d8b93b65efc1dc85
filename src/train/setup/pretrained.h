#pragma once

#include "base/files.h"
#include "gradus/session.h"
#include "nn/scope.h"
#include "settings/run_config.h"

// Starting from the weights that model.weights names.
namespace gradus {

/// The config.json that comes with the weights, in their folder or on the hub.
std::optional<fs::path> timm_config_file(const std::string& weights);

/// A hash of the tensors in model.weights. Nothing if there is no such file on this machine.
std::optional<std::string> pretrained_digest(const RunConfig& config);

/// Loads the weights, of which those outside the model's scope may be missing in the file. Returns notes for
/// the user.
std::vector<std::string> load_pretrained(const RunConfig& config, const Scope& model,
                                         const std::vector<Variable>& weights, Session& session);

}  // namespace gradus
