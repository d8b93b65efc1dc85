#include "train/report/review.h"

#include <algorithm>
#include <cmath>

#include "base/signals.h"
#include "train/inference/prediction.h"
#include "train/inference/preprocessing.h"
#include "train/step/objective.h"

namespace gradus {
namespace {

constexpr int64_t kMostMistakes = 24;

}  // namespace

Review review(Experiment& experiment) {
  const RunConfig& config = experiment.config;
  const Split& split = experiment.data.validation;
  Loader& loader = experiment.validation_loader;
  const int64_t examples = evaluated_examples(config, loader.size());
  Review result{Scorecard(experiment.data.classes)};
  if (examples == 0) return result;

  const Value images = experiment.programs.images;
  const Value logits = logits_of(config, Scope(images.graph()), images);
  const Preprocessing preprocessing(config, images.dim(3));
  const int64_t slice = std::min(experiment.memory.cut.slice, config.batch_size);
  auto& [scores, worst] = result;
  experiment.train_loader.release();
  for (int64_t first = 0; first < examples; first += slice) {
    if (stop_requested()) throw Stopped();
    const Batch& batch = loader.load(0, first, std::min(slice, examples - first));
    const Tensor rows = experiment.learner.session().eval(logits, {{images, batch.images}});
    for (int64_t i = 0; i < batch.size(); ++i) {
      if (batch.present.values()[i] == 0) continue;
      const std::span<const float> row = rows.values().subspan(i * logits.dim(1), logits.dim(1));
      const int32_t label = batch.labels.values<int32_t>()[i];
      const int32_t predicted = scores.count(row, label);
      if (predicted == label) continue;

      const double probability = probabilities_from(row)[predicted];
      const double loss = row[predicted] - row[label] - std::log(probability);
      const auto rank = std::ranges::upper_bound(worst, loss, std::greater(), &Mistake::loss);
      if (std::isnan(loss) || rank - worst.begin() == kMostMistakes) continue;
      worst.insert(rank, {loss, label, predicted, probability, split.name_of(first + i),
                          Thumbnail(batch.images, i, preprocessing.normalization)});
      if (std::ssize(worst) > kMostMistakes) worst.pop_back();
    }
  }
  return result;
}

}  // namespace gradus
