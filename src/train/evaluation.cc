#include "train/evaluation.h"

#include <algorithm>
#include <cmath>

#include "train/network.h"
#include "train/weights.h"

namespace gradus {
namespace {

constexpr int64_t kTop = 5;

std::optional<double> share(int64_t part, int64_t whole) {
  return whole == 0 ? std::nullopt : std::optional(static_cast<double>(part) / static_cast<double>(whole));
}

/// How many classes come before the label. Of equal logits, the first comes first.
int64_t rank_of(std::span<const float> logits, int32_t label) {
  const float own = logits[label];
  return std::ranges::count_if(logits.first(label), [&](float other) { return other >= own; }) +
         std::ranges::count_if(logits.subspan(label), [&](float other) { return other > own; });
}

}  // namespace

std::optional<double> Scorecard::Class::precision() const { return share(correct, predicted); }
std::optional<double> Scorecard::Class::recall() const { return share(correct, examples); }

int64_t Scorecard::confused(int32_t label, int32_t predicted) const {
  const auto found = confusion.find({label, predicted});
  return found == confusion.end() ? 0 : found->second;
}

Scorecard evaluate(SavedModel& model, Settings settings) {
  const Dataset data = open_data_for(model.file, settings);
  Network network(settings, data, Network::Mode::evaluation);
  load_weights(model.file, weights_of(network.scope), network.session, model.prefix);
  const Value labels = network.graph.placeholder("label", {i32, {kBatch}});
  const Value weights = network.graph.placeholder("label_weight", {f32, {kBatch}});
  const Value loss =
      sum(weights * cross_entropy(network.logits, labels, settings.get<double>("loss.label_smoothing")));

  const int64_t batch_size = network.batch_size;
  const auto steps = settings.get<int64_t>("steps_per_eval");
  Scorecard result{.data = data.name, .examples = network.loader.size(), .notes = data.notes};
  if (steps > 0) result.examples = std::min(result.examples, steps * settings.get<int64_t>("batch_size"));
  for (const std::string& name : data.classes) result.classes.push_back({name});
  const size_t classes = data.classes.size();
  int64_t correct = 0;
  int64_t in_top = 0;
  int64_t bad_files = 0;
  for (int64_t first = 0; first < result.examples; first += batch_size) {
    const Batch& batch = network.loader.load(0, first, std::min(batch_size, result.examples - first));
    const Results out = network.session.run(
        {{network.images, batch.images}, {labels, batch.labels}, {weights, batch.weights}},
        {loss, network.logits});
    result.loss += out[loss].item();
    const Tensor logits = out[network.logits];
    bad_files += batch.bad_files;
    for (int64_t i = 0; i < batch.size(); ++i) {
      if (batch.weights.values()[i] == 0) continue;
      const std::span<const float> row = logits.values().subspan(i * classes, classes);
      const int32_t label = batch.labels.values<int32_t>()[i];
      const auto predicted = static_cast<int32_t>(std::ranges::max_element(row) - row.begin());
      ++result.confusion[{label, predicted}];
      ++result.classes[label].examples;
      ++result.classes[predicted].predicted;
      result.classes[label].correct += predicted == label ? 1 : 0;
      correct += predicted == label ? 1 : 0;
      in_top += rank_of(row, label) < kTop ? 1 : 0;
    }
  }
  result.examples -= bad_files;
  if (!std::isfinite(result.loss)) {
    throw error(model.file.path().string(), "gives a loss that is not finite")
        .fix("use earlier weights, or the transforms that these were trained with");
  }

  result.loss /= static_cast<double>(result.examples);
  result.accuracy = share(correct, result.examples).value_or(0);
  if (std::ssize(result.classes) >= kTop) {
    result.top5_accuracy = share(in_top, result.examples);
  } else {
    result.notes.push_back(fmt::format("top-5 is left out, since there are only {} classes", classes));
  }
  return result;
}

}  // namespace gradus
