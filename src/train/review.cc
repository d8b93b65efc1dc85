#include "train/review.h"

#include <algorithm>
#include <cmath>

#include "base/signals.h"
#include "train/prediction.h"
#include "train/preprocessing.h"

#include "train/objective.h"

namespace gradus {
namespace {

constexpr int64_t kMostMistakes = 24;
constexpr int64_t kLongestSide = 128;

/// Each pixel is the mean of a square of the image's, with the normalisation undone.
void draw(Mistake& mistake, const Tensor& images, int64_t slot, const onnx::Normalization& normalization) {
  const auto [height, width, channels] = std::array{images.shape()[1], images.shape()[2], images.shape()[3]};
  const float* image = &images.values()[slot * height * width * channels];
  const int64_t side = ceil_div(std::max(height, width), kLongestSide);
  mistake.height = ceil_div(height, side);
  mistake.width = ceil_div(width, side);
  for (int64_t i = 0; i < mistake.height * mistake.width * 3; ++i) {
    const int64_t channel = channels < 3 ? 0 : i % 3;
    float sum = 0;
    for (int64_t tap = 0; tap < side * side; ++tap) {
      const int64_t row = std::min(height - 1, i / 3 / mistake.width * side + tap / side);
      const int64_t column = std::min(width - 1, i / 3 % mistake.width * side + tap % side);
      sum += image[(row * width + column) * channels + channel];
    }
    const float value = sum / static_cast<float>(side * side) * normalization.deviation[channel] +
                        normalization.mean[channel];
    mistake.pixels.push_back(static_cast<uint8_t>(std::lrint(255 * std::clamp(value, 0.0F, 1.0F))));
  }
}

}  // namespace

Review review(Experiment& experiment) {
  const Settings& settings = experiment.settings;
  const Split& split = experiment.data.validation;
  Loader& loader = experiment.validation_loader;
  const int64_t examples = evaluated_examples(settings, loader.size());
  Review result;
  if (examples == 0) return result;

  const Value images = experiment.programs.images;
  const Value logits = logits_of(settings, Scope(images.graph()), images);
  const Preprocessing preprocessing(settings, images.dim(3));
  const int64_t slice = std::min(experiment.memory.cut.slice, settings.get<int64_t>("batch_size"));
  auto& [scores, worst] = result;
  for (const std::string& name : experiment.data.classes) scores.classes.push_back({name});
  experiment.train_loader.release();
  for (int64_t first = 0; first < examples; first += slice) {
    if (stop_requested()) throw Stopped();
    const Batch& batch = loader.load(0, first, std::min(slice, examples - first));
    const Tensor rows = experiment.learner.session().eval(logits, {{images, batch.images}});
    for (int64_t i = 0; i < batch.size(); ++i) {
      if (batch.weights.values()[i] == 0) continue;  // A bad file.
      const std::span<const float> row = rows.values().subspan(i * logits.dim(1), logits.dim(1));
      const int32_t label = batch.labels.values<int32_t>()[i];
      const auto predicted = static_cast<int32_t>(std::ranges::max_element(row) - row.begin());
      ++scores.examples;
      ++scores.confusion[{label, predicted}];
      ++scores.classes[label].examples;
      ++scores.classes[predicted].predicted;
      scores.classes[label].correct += predicted == label ? 1 : 0;
      if (predicted == label) continue;

      const double probability = probabilities_from(row)[predicted];
      const double loss = row[predicted] - row[label] - std::log(probability);
      const auto rank = std::ranges::upper_bound(worst, loss, std::greater(), &Mistake::loss);
      if (std::isnan(loss) || rank - worst.begin() == kMostMistakes) continue;
      const std::string place =
          split.place ? split.place(first + i) : fmt::format("example {}", first + i + 1);
      draw(*worst.insert(rank, {loss, label, predicted, probability, place}), batch.images, i,
           preprocessing.normalization);
      if (std::ssize(worst) > kMostMistakes) worst.pop_back();
    }
  }
  return result;
}

}  // namespace gradus
