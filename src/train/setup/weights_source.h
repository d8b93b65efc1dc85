#pragma once

#include "settings/hub/config.h"
#include "settings/run_config.h"

// Finding what model.weights names: a model on the hub, a folder with one, a run's folder, or a file.
namespace gradus {

/// The file with the tensors. It is downloaded if need be.
fs::path weights_file(const std::string& weights);

/// From the config.json that comes with the weights, if one does.
std::optional<HubConfig> hub_config_of(const std::string& weights);

/// A hash of the tensors in model.weights. Nothing if there is no such file on this machine.
std::optional<std::string> pretrained_digest(const RunConfig& config);

}  // namespace gradus
