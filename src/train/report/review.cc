#include "train/report/review.h"

#include <algorithm>
#include <cmath>

#include "train/inference/inference_model.h"
#include "train/inference/preprocessing.h"
#include "train/step/batches.h"
#include "train/step/objective.h"

namespace gradus {
namespace {

constexpr size_t kMaxMistakes = 24;

}  // namespace

Review::Review(const RunConfig& config, const Dataset& data, const Split& split,
               const std::vector<Outcome>& outcomes, ThreadPool& pool)
    : scores(data.classes, outcomes, split), is_cross_validated(&split == &data.train) {
  std::vector<int64_t> wrong;
  for (int64_t i = 0; i < std::ssize(outcomes); ++i) {
    if (outcomes[i].is_scored() && outcomes[i].predicted != split.labels[i] && !std::isnan(outcomes[i].loss))
      wrong.push_back(i);
  }
  std::ranges::stable_sort(wrong, std::greater(), [&](int64_t index) { return outcomes[index].loss; });
  wrong.resize(std::min(wrong.size(), kMaxMistakes));
  if (wrong.empty()) return;

  Loader::Options options = validation_batches(config);
  options.on_bad_file = [](int64_t, const Error&) {};
  Loader loader(split, data.image, std::move(options), pool);
  const Preprocessing preprocessing(config, config.image[2]);
  for (const int64_t index : wrong)
    worst.push_back({outcomes[index], split.labels[index], split.name_of(index),
                     Thumbnail(loader.load(0, index, 1).images, 0, preprocessing.normalization)});
}

std::vector<Outcome> validation_outcomes(Experiment& experiment) {
  const RunConfig& config = experiment.config;
  Loader& loader = experiment.validation_loader;
  std::vector<Outcome> outcomes(evaluated_examples(config, loader.size()));
  if (outcomes.empty()) return outcomes;
  const Value images = experiment.programs.images;
  const Value logits = logits_of(config, Scope(images.graph()), images);
  experiment.train_loader.release();
  const auto logits_of_batch = [&](const Batch& batch) {
    return experiment.learner.session().eval(logits, {{images, batch.images}});
  };
  for_each_output(loader, {0, std::ssize(outcomes)},
                  std::min(experiment.memory.step_plan.micro_batch, config.batch_size), logits_of_batch,
                  [&](const Output& output) {
                    if (output.is_present())
                      outcomes[output.index] = Outcome::of(output.logits, output.label());
                  });
  loader.release();
  return outcomes;
}

}  // namespace gradus
