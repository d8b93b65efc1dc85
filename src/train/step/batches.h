#pragma once

#include "data/loader.h"
#include "settings/run_config.h"
#include "train/ranks/ranks.h"

// How a run's loaders make their batches.
namespace gradus {

Loader::Options training_batches(const RunConfig& config);
Loader::Options validation_batches(const RunConfig& config);
/// By label, from loss.class_weights. Empty if all are 1.
std::vector<float> class_weights(const RunConfig& config, const Dataset& data);
/// The training batches, with what only the loss needs: balancing, class weights and mixing.
Loader::Options learning_batches(const RunConfig& config, const Dataset& data, const Ranks& ranks);

}  // namespace gradus
