#pragma once

#include "train/inference/evaluation.h"
#include "train/report/thumbnail.h"
#include "train/run/experiment.h"

namespace gradus {

struct Mistake {
  double loss = 0;
  int32_t label = 0;
  int32_t predicted = 0;
  double probability = 0;  ///< Of the predicted class.
  std::string place;
  Thumbnail picture;
};

/// How a run's present weights do on its validation images.
struct Review {
  Scorecard scores;
  std::vector<Mistake> worst;  ///< The greatest loss first.
};

/// Of no examples if the run does not evaluate.
Review review(Experiment& experiment);

}  // namespace gradus
