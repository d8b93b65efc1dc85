#include "train/report/review.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "train/inference/inference_model.h"
#include "train/inference/label_scores.h"
#include "train/inference/preprocessing.h"
#include "train/step/batches.h"
#include "train/step/objective.h"

namespace gradus {
namespace {

constexpr size_t kMaxMistakes = 24;

std::string named(std::span<const int32_t> labels, const Dataset& data) {
  std::vector<std::string> names;
  for (const int32_t label : labels) names.push_back(data.classes[label]);
  return names.empty() ? "no label" : join(names);
}

}  // namespace

Review::Review(const RunConfig& config, const Dataset& data, const Split& split,
               const std::vector<Outcome>& outcomes, const std::vector<double>& thresholds, ThreadPool& pool)
    : scores(data.classes, outcomes, split, thresholds), is_cross_validated(&split == &data.train) {
  const auto found_in = [&](int64_t index) {
    return scores.is_multi_label ? labels_found(outcomes[index], thresholds)
                                 : std::vector{outcomes[index].predicted};
  };
  std::vector<int64_t> wrong;
  for (int64_t i = 0; i < std::ssize(outcomes); ++i) {
    if (outcomes[i].is_scored() && !std::ranges::equal(found_in(i), split.labels_of(i)) &&
        !std::isnan(outcomes[i].loss))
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
    worst.push_back(
        {named(split.labels_of(index), data), named(found_in(index), data),
         scores.is_multi_label ? std::nullopt : std::optional<double>(outcomes[index].probability),
         split.name_of(index), Thumbnail(loader.load(0, index, 1).images, 0, preprocessing.normalization)});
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
                      outcomes[output.index] = Outcome::of(output.logits, loader.split(), output.index);
                  });
  loader.release();
  return outcomes;
}

}  // namespace gradus
