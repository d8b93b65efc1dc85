#include "train/report/held_out_pass.h"

#include <cmath>

#include "base/error.h"
#include "base/messages.h"
#include "train/inference/familiarity.h"
#include "train/inference/inference_model.h"
#include "train/inference/temperature.h"
#include "train/step/objective.h"

namespace gradus {

void measure_result(Experiment& run, Result& result) {
  const RunConfig& config = run.config;
  const Scope scope(result.images.graph());
  const Value plain = logits_of(config, scope, result.images);
  const std::optional<LinearHead> head = LinearHead::of(plain);
  const int64_t width = head ? head->features.dim(1) : 1;
  Tensor features = 0.0;
  const auto pass = [&](Loader& loader, int64_t count, Value logits,
                        const std::function<void(const Output&, std::span<const float>)>& take) {
    const auto logits_of_batch = [&](const Batch& batch) {
      const Results out =
          result.session.run({{result.images, batch.images}}, {logits, head ? head->features : logits});
      features = out[head ? head->features : logits];
      return out[logits];
    };
    for_each_output(loader, {0, count}, std::min(run.memory.step_plan.micro_batch, config.batch_size),
                    logits_of_batch, [&](const Output& output) {
                      if (output.is_present())
                        take(output, features.values().subspan(output.slot * width, width));
                    });
    loader.release();
  };
  run.train_loader.release();

  FeatureClusters clusters(width);
  const Split& train = run.data.train;
  if (head && result.confidence.summary.empty() && train.size() >= FeatureClusters::kFewestExamples) {
    std::vector<int64_t> sample = Random(0).permutation(train.size());
    sample.resize(std::min({train.size(), kSummarizedPictures, FeatureClusters::sample_size(width)}));
    Loader::Options options = validation_batches(config);
    options.on_bad_file = [](int64_t, const Error&) {};
    options.shape = config.image;
    Loader loader(subset(train, std::move(sample)), run.data.image, std::move(options), result.pool);
    try {
      pass(loader, loader.size(), plain, [&](const Output& output, std::span<const float> row) {
        clusters.add(row, static_cast<int>(output.index % FeatureClusters::kParts));
      });
    } catch (const Error&) {
      // The validation transforms need not suit the training pictures, which may have other sizes.
      print_warning(
          "the model will mark no picture as unfamiliar, since data.val_transforms do not bring the training "
          "pictures to its size",
          "start them with a resize");
      clusters = FeatureClusters(width);
    }
  }
  const bool has_clusters = clusters.fit();

  const Split& split = run.validation_loader.split();
  std::vector<Outcome>& outcomes = result.outcomes =
      std::vector<Outcome>(evaluated_examples(config, split.size()));
  TemperatureFit fit(std::ssize(outcomes), config.model.num_classes);
  std::vector<int64_t> kept;
  std::vector<float> distances;
  pass(run.validation_loader, std::ssize(outcomes), answering_logits(config, scope, result.images, plain),
       [&](const Output& output, std::span<const float> row) {
         outcomes[output.index] = Outcome::of(output.logits, split, output.index);
         if (!split.is_multi_label() && fit.add(output.logits, split.labels[output.index]))
           kept.push_back(output.index);
         if (has_clusters) distances.push_back(clusters.distance_of(row));
       });

  // The network has fitted its training pictures, whose features therefore lie closer than new ones would.
  if (has_clusters) {
    result.confidence.summary = clusters.summary(std::ssize(distances) >= FeatureClusters::kFewestExamples
                                                     ? std::move(distances)
                                                     : clusters.held_out_distances());
  }
  const std::optional<double> temperature = result.confidence.temperature = fit.temperature();
  if (!temperature) return;
  for (Outcome& outcome : outcomes) outcome.probability = 0;
  for (int64_t i = 0; i < std::ssize(kept); ++i)
    outcomes[kept[i]].probability = fit.confidence(i, *temperature);
}

}  // namespace gradus
