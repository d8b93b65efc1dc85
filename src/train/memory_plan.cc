#include "train/memory_plan.h"

#include <algorithm>
#include <set>

#include "base/shape.h"
#include "base/text.h"
#include "graph/op_def.h"
#include "runtime/backend.h"
#include "train/device.h"

namespace gradus {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

/// What the process holds now, and what its code and its compiled programs will add. It is rounded, so that
/// two runs come to the same plan.
int64_t process_bytes(const Graph& graph, int threads) {
  constexpr int64_t kCode = 19 * kMebibyte;
  const int64_t programs = std::ssize(GraphData::of(graph).nodes) * (900 + 64 * threads);
  return round_up(anonymous_bytes(), kMebibyte) + kCode + programs;
}

/// The variables, the gaps that the heap leaves between them, and the two copies that loading or saving makes
/// of one.
int64_t variable_bytes(const std::vector<Variable>& variables) {
  int64_t total = 0;
  int64_t largest = 0;
  for (const Variable variable : variables) {
    total += byte_count(variable.type());
    largest = std::max(largest, byte_count(variable.type()));
  }
  return total + total / 16 + 2 * largest;
}

int64_t batch_bytes(Value images, int64_t examples) {
  return byte_count({f32, bind_batch(images.shape(), examples)});
}

int64_t working_bytes(const Backend& backend, const Values& outputs, const Effect& effect, int64_t examples) {
  const GraphData& graph = GraphData::of(outputs[0]);
  Program request;
  for (int id = 0; id < std::ssize(graph.nodes); ++id) {
    if (graph.nodes[id].op == &kPlaceholder) request.feeds.push_back(id);
  }
  for (const Value output : outputs) request.outputs.push_back(GraphData::id(output));
  for (const auto& [variable, value] : effect.assignments)
    request.stores.push_back({GraphData::id(variable), GraphData::id(value)});
  return backend.working_bytes(extract(graph, std::move(request), examples));
}

Error refusal(const Settings& settings, int64_t needed, std::string_view advice) {
  const MemoryBudget budget = memory_of(settings);
  return error(settings.place("memory_limit"), "{} bytes ({}) are needed, and {} allows {} ({})",
               with_commas(needed), in_mebibytes(round_up(needed, kMebibyte)), budget.reason,
               with_commas(budget.bytes), in_mebibytes(budget.bytes))
      .fix(fmt::format("allow more memory, or {}", advice));
}

class Planner {
 public:
  Planner(const Settings& settings, const Programs& programs, const Timeline& timeline,
          const BackendResources& resources)
      : settings_(settings),
        programs_(programs),
        resources_(resources),
        limit_(memory_of(settings).bytes),
        process_(process_bytes(programs.graph, resources.pool->size())),
        steps_{timeline.at(0).count, timeline.at(timeline.steps_per_epoch() - 1).count} {}

  /// All but what the programs work in.
  int64_t fixed_bytes(int64_t slice) const {
    std::vector<Variable> variables = programs_.weights;
    variables.insert(variables.end(), programs_.state.begin(), programs_.state.end());
    if (programs_.accumulates || slice < steps_[0] || !programs_.kept_gradients.empty())
      variables.insert(variables.end(), programs_.pending.begin(), programs_.pending.end());
    return process_ + variable_bytes(variables) + batch_bytes(programs_.images, slice);
  }

  MemoryPlan with(const MemoryCut& cut) const {
    BackendResources resources = resources_;
    if (cut.working_limit > 0) resources.working_limit = cut.working_limit;
    const std::shared_ptr<Backend> backend = open_backend(settings_, resources);
    const Programs::Score& score = programs_.training;
    const bool whole = !programs_.accumulates && cut.slice == steps_[0];
    const Effect& effect = whole ? programs_.whole.effect : programs_.accumulate;
    const int64_t fixed = fixed_bytes(cut.slice);
    int64_t working = working_bytes(*backend, {score.loss, score.correct}, effect, cut.slice);
    // A shorter slice can need more, where its size does not divide into stages. It will not be twice as
    // much.
    for (const int64_t rest : std::set{steps_[0] % cut.slice, steps_[1] % cut.slice}) {
      if (rest > 0 && fixed + working <= limit_ && fixed + 2 * working > limit_)
        working = std::max(working, working_bytes(*backend, {score.loss, score.correct}, effect, rest));
    }
    return {cut, std::max(fixed + working, peak_resident_bytes())};
  }

 private:
  const Settings& settings_;
  const Programs& programs_;
  const BackendResources& resources_;
  int64_t limit_, process_;
  std::array<int64_t, 2> steps_;  // The examples in an epoch's first step, and in its last.
};

}  // namespace

MemoryBudget memory_of(const Settings& settings) {
  const std::optional<std::string> given = settings.find<std::string>("memory_limit");
  return given ? MemoryBudget{parse_bytes(*given).value_or(0), "memory_limit"} : memory_budget();
}

MemoryPlan plan_memory(const Settings& settings, const Programs& programs, const Timeline& timeline,
                       const BackendResources& resources, const std::optional<MemoryCut>& earlier) {
  const Planner planner(settings, programs, timeline, resources);
  const int64_t limit = memory_of(settings).bytes;
  const int64_t examples = timeline.at(0).count;
  const int64_t group =
      programs.has_batch_norm ? std::min(examples, settings.get<int64_t>("model.norm_group")) : 1;
  if (earlier && earlier->slice > 0 &&
      (earlier->slice == examples || (earlier->slice < examples && earlier->slice % group == 0))) {
    if (const MemoryPlan plan = planner.with(*earlier); plan.peak_bytes <= limit) return plan;
  }

  int64_t least = INT64_MAX;
  for (int64_t groups = ceil_div(examples, group);; groups = ceil_div(groups, 2)) {
    const MemoryPlan plan = planner.with({std::min(examples, groups * group)});
    if (plan.peak_bytes <= limit) return plan;
    least = std::min(least, plan.peak_bytes);
    if (groups == 1) break;
  }
  const MemoryPlan plan = planner.with({group, std::max<int64_t>(1, limit - planner.fixed_bytes(group))});
  if (plan.peak_bytes <= limit) return plan;
  throw refusal(settings, std::min(least, plan.peak_bytes),
                group > 1 ? "lower model.norm_group or model.input_size"
                          : "choose a smaller model or model.input_size");
}

int64_t examples_that_fit(const Settings& settings, Value images, Value logits,
                          const std::vector<Variable>& weights, const BackendResources& resources,
                          int64_t wanted) {
  const std::shared_ptr<Backend> backend = open_backend(settings, resources);
  const int64_t fixed = process_bytes(images.graph(), resources.pool->size()) + variable_bytes(weights);
  for (int64_t examples = wanted;; examples = ceil_div(examples, 2)) {
    const int64_t peak =
        fixed + batch_bytes(images, examples) + working_bytes(*backend, {logits}, {}, examples);
    if (peak <= memory_of(settings).bytes) return examples;
    if (examples == 1) throw refusal(settings, peak, "choose a smaller model");
  }
}

}  // namespace gradus
