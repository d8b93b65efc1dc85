#pragma once

#include "train/experiment.h"
#include "train/step/result_model.h"

namespace gradus {

/// A model that only runs forward, with its batches. It holds no optimizer and no gradients.
struct Network {
  enum class Mode : uint8_t {
    evaluation,  ///< On the validation images.
    training,    ///< On the training images, each batch a norm group.
  };

  Network(const RunConfig& config, const Dataset& data, Mode mode, const Ranks& ranks = {});

  BackendResources resources;
  BadFiles bad_files;
  const Split& split;
  Loader loader;
  Graph graph;
  Scope scope;
  StatisticsMeter meter;  ///< In training.
  Value images, present, logits;
  int64_t batch_size;  ///< In evaluation, lower than the setting where the memory limit asks for that.
  Session session;
};

}  // namespace gradus
