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

/// Returns what the user should know of it.
std::vector<std::string> load_pretrained(const RunConfig& config, const std::vector<Variable>& weights,
                                         const Head& head, Session& session);

}  // namespace gradus
