#pragma once

#include "train/inference/evaluation.h"
#include "train/report/thumbnail.h"
#include "train/run/experiment.h"

namespace gradus {

struct Mistake {
  std::string label, prediction;      ///< Each may list several, or say "no label".
  std::optional<double> probability;  ///< Of the one class that was predicted.
  std::string place;
  Thumbnail picture;
};

/// How a model did on a split.
struct Review {
  Review(const RunConfig& config, const Dataset& data, const Split& split,
         const std::vector<Outcome>& outcomes, const std::vector<double>& thresholds, ThreadPool& pool);

  Scorecard scores;
  bool is_cross_validated;
  std::vector<Mistake> worst;  ///< The greatest loss first.
};

/// Of the run's present weights on the validation images that it evaluates.
std::vector<Outcome> validation_outcomes(Experiment& experiment);

}  // namespace gradus
