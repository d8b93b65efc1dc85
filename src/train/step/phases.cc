#include "train/step/phases.h"

#include "train/search/supernet.h"
#include "train/step/freezing.h"
#include "train/step/objective.h"
#include "train/step/resizing.h"
#include "train/step/timeline.h"

namespace gradus {
namespace {

/// Tries the model in a graph of its own.
bool has_batch_norm(const RunConfig& config, const Shape& image) {
  const Graph graph;
  const Scope scope = hooked_scope(graph, {.training = true}, Freezing(config).hooks());
  logits_of(config, scope, graph.placeholder("image", {f32, {kBatch, image[0], image[1], image[2]}}));
  return !ScopeTree::of(scope).changes.empty();
}

}  // namespace

std::vector<Phase> plan_phases(const RunConfig& config, const Dataset& data, const Shape& image,
                               const Graph& graph, const std::optional<Search>& search) {
  std::vector<Phase> phases{{&data.train, image, config.optimizer, config.schedule}};
  if (search) phases = search_phases(*search, config, graph, phases[0], data.architecture);
  if (config.resizing.scales.empty() && config.resizing.portions.empty()) return phases;
  const int64_t epochs = Timeline(config, phases, has_batch_norm(config, image)).epochs();
  std::vector<Phase> resized = resized_phases(config, phases[0], epochs);
  resized.insert(resized.end(), phases.begin() + 1, phases.end());
  return resized;
}

}  // namespace gradus
