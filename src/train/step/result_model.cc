#include "train/step/result_model.h"

#include <cmath>

#include "graph/graph_data.h"
#include "train/step/freezing.h"
#include "train/step/objective.h"

namespace gradus {
namespace {

/// More would hardly change the statistics, and one rank may have to hold what several train on.
constexpr int64_t kLargestGroup = 64;
constexpr double kPyTorchMomentum = 0.1;
/// The share of the initial values below which they no longer show, even beside batch norm's epsilon.
constexpr double kForgotten = 1e-6;

std::string result_variable_name(const Graph& graph, const std::string& name, bool is_measured,
                                 bool is_average) {
  std::string measured = std::string(kMeasuredPrefix) + name;
  if (is_measured && graph.find_variable(measured)) return measured;
  const std::string average = std::string(kMovingAveragePrefix) + name;
  return is_average && graph.find_variable(average) ? average : name;
}

}  // namespace

Value on_whole_batches(Value present, const std::function<Value()>& build) {
  std::shared_ptr<const BatchShard>& shard = GraphData::of(present).shard;
  const auto usual =
      std::exchange(shard, std::make_shared<BatchShard>(constant(present.graph(), 0.0), present,
                                                        std::make_shared<Communicator>()));
  const Value result = build();
  shard = usual;
  return result;
}

ResultModel::ResultModel(const RunConfig& config, Value images, Value present, bool has_batch_norm)
    : is_average(config.ema.decay.has_value()), group(std::min(kLargestGroup, config.model.norm_group)) {
  if (!has_batch_norm || config.model.weights) return;
  const Graph graph = images.graph();
  ScopeHooks hooks = Freezing(config).hooks();
  hooks.measures_in_evaluation = true;
  hooks.substitute = [&](const std::string& name) {
    return result_variable_name(graph, name, false, is_average);
  };
  const Scope measuring = hooked_scope(graph, {}, hooks);
  on_whole_batches(present, [&] {
    const Value logits = logits_of(config, measuring, images);
    meter = StatisticsMeter(measuring, images, present);
    return logits;
  });
  for (const RunningStatistic& statistic : ScopeTree::of(measuring).statistics) {
    min_momentum = std::min(min_momentum, statistic.momentum);
    const std::string name = std::string(kMeasuredPrefix) +
                             statistic.variable.name().substr(is_average ? kMovingAveragePrefix.size() : 0);
    if (!graph.find_variable(name))
      measured.emplace_back(statistic.variable,
                            graph.variable(name, statistic.variable.type(), init::zeros()));
  }
}

Scope ResultModel::scope(const Graph& graph) const {
  return hooked_scope(graph, {}, {.substitute = [graph, is_average = is_average](const std::string& name) {
                        return result_variable_name(graph, name, true, is_average);
                      }});
}

std::vector<Variable> ResultModel::measured_variables() const {
  std::vector<Variable> variables;
  for (const auto& [running, own] : measured) variables.push_back(own);
  return variables;
}

bool ResultModel::has_slow_statistics() const { return min_momentum < kPyTorchMomentum; }

bool ResultModel::needs_measuring(int64_t norm_groups) const {
  return !measured.empty() &&
         (is_average || has_slow_statistics() || std::pow(1 - min_momentum, norm_groups) > kForgotten);
}

}  // namespace gradus
