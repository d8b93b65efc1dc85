#include "train/report/review.h"

#include <algorithm>
#include <cmath>

#include "train/inference/inference_model.h"
#include "train/inference/preprocessing.h"
#include "train/step/objective.h"
#include "train/step/task.h"

namespace gradus {
namespace {

constexpr int64_t kMaxMistakes = 24;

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
  const int64_t micro_batch = std::min(experiment.memory.step_plan.micro_batch, config.batch_size);
  std::vector<Mistake>& worst = result.worst;
  experiment.train_loader.release();
  const auto logits_of_batch = [&](const Batch& batch) {
    return experiment.learner.session().eval(logits, {{images, batch.images}});
  };
  for_each_output(loader, {0, examples}, micro_batch, logits_of_batch, [&](const Output& output) {
    if (!output.is_present()) return;
    const int32_t label = output.label();
    const int32_t predicted = result.scores.count(output.logits, label);
    if (predicted == label) return;

    const double probability = Task::probabilities(output.logits)[predicted];
    const double loss = output.logits[predicted] - output.logits[label] - std::log(probability);
    const auto rank = std::ranges::upper_bound(worst, loss, std::greater(), &Mistake::loss);
    if (std::isnan(loss) || rank - worst.begin() == kMaxMistakes) return;
    worst.insert(rank, {loss, label, predicted, probability, split.name_of(output.index),
                        Thumbnail(output.batch.images, output.slot, preprocessing.normalization)});
    if (std::ssize(worst) > kMaxMistakes) worst.pop_back();
  });
  return result;
}

}  // namespace gradus
