#pragma once

#include "train/inference/inference_model.h"
#include "train/setup/device.h"
#include "train/setup/linear_head.h"
#include "train/setup/pretrained.h"
#include "train/storage/outcomes.h"

namespace gradus {

/// A frozen pretrained network, planned and loaded, on whose features a linear classifier can be fitted.
/// Making one writes nothing.
class Probe {
 public:
  using Fill = std::function<void(Probe& probe, Session& session)>;

  /// `fill` writes the leader's weights. By default they are those of model.weights.
  Probe(const RunConfig& resolved, const Dataset& source, Ranks processes, const Fill& fill = {});

  /// Takes the pictures through the network, fits the classifier, and says how it went. All ranks must call
  /// it together, and the leader gets the result.
  ProbeCheckpoint fit();
  /// Computes the features of a batch, and drops them. It serves for timing.
  void forward(const Batch& batch) {
    network.session().eval(head.features, {{network.images, batch.images}});
  }

  const RunConfig& config;
  const Dataset& data;
  Ranks ranks;
  CpuBudget cpus = cpus_of(config, ranks);
  InferenceModel network;
  LinearHead head;
  Loader loader;  ///< Of the training split, without augmentation.
  Pretrained pretrained;
};

/// Leaves a Probe's weights at their initial values.
inline void no_weights(Probe& /*probe*/, Session& /*session*/) {}

}  // namespace gradus
