#include "train/inference/norm_statistics.h"

namespace gradus {
namespace {

/// The batch's own figure, from the rule next(r) = (1 - momentum) r + momentum figure. An r that dwarfs the
/// figure shows the layer's momentum.
Value batch_figure(const StateChange& change) {
  constexpr double kHuge = 0x1p100;
  const Value zero = zeros_like(change.variable);
  return change.next(zero) / (1 - change.next(zero + kHuge) / kHuge);
}

}  // namespace

NormStatistics measure_norm_statistics(Network& network, int64_t most_batches) {
  const int64_t batch_size = network.batch_size;
  std::map<std::string, Value> figures;
  std::vector<Fetch> fetches;
  for (const StateChange& change : ScopeTree::of(network.scope).changes) {
    if (change.variable.dtype() == f32)
      fetches.emplace_back(figures[change.variable.name()] = batch_figure(change));
  }
  if (figures.empty()) return {};

  int64_t examples = network.loader.size();
  if (examples > 1 && examples % batch_size == 1) --examples;  // One example has no statistics.
  const int64_t batches = std::min(most_batches, ceil_div(examples, batch_size));
  NormStatistics means;
  for (int64_t first = 0; first < batches * batch_size; first += batch_size) {
    const Batch& batch = network.loader.load(0, first, std::min(batch_size, examples - first));
    const Results results = network.session.run({{network.images, batch.images}}, fetches);
    for (const auto& [name, figure] : figures) {
      const std::vector<float> values = results[figure].to_vector();
      std::vector<double>& mean = means.try_emplace(name, values.size()).first->second;
      for (size_t i = 0; i < values.size(); ++i) mean[i] += values[i] / static_cast<double>(batches);
    }
  }
  return means;
}

}  // namespace gradus
