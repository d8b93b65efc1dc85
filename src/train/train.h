#pragma once

#include "data/dataset.h"
#include "settings/run_config.h"
#include "train/observers/epoch_callback.h"
#include "train/ranks/ranks.h"

namespace gradus {

struct TrainOptions {
  Ranks ranks;
  std::vector<std::string> notes;  ///< For the opening summary.
  Json original_config;  ///< In the dialect from which it was translated. Saved as conf.yml unless null.
  const Dataset* arrays = nullptr;  ///< In place of data.source.
  EpochCallback::Function on_epoch;
};

/// A whole run: reads the data, resumes if it can, trains, evaluates and exports, or searches. Returns its
/// folder. After a signal it saves a checkpoint and throws Stopped.
fs::path train(Settings settings, const TrainOptions& options = {});

}  // namespace gradus
