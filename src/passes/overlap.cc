#include "passes/overlap.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <stdexcept>

#include "ops/all_reduce.h"
#include "ops/primitives.h"

namespace gradus {

const OpDef kStartAllReduce{.name = "start_all_reduce", .kind = OpKind::collective};

namespace {

bool overlaps(const Program& program, const Step& step) {
  if (step.outputs.empty()) return false;
  const Node& node = program.nodes[step.outputs[0]];
  return node.op == &kAllReduce && node.attribute.get<Exchange>().overlaps;
}

/// The steps that need no such all-reduce, and then the others.
std::vector<Step> with_waits_last(const Program& program, std::vector<Step> steps) {
  std::vector<bool> is_late(program.nodes.size());
  std::vector<Step> early;
  std::vector<Step> late;
  for (Step& step : steps) {
    const bool needs_one =
        std::ranges::any_of(step.inputs, [&](int id) { return is_late[storage_of(program, id)]; });
    if (needs_one && program.nodes[step.outputs[0]].op->kind == OpKind::collective)
      throw std::logic_error("an all-reduce needs the result of one that overlaps");
    const bool waits = needs_one || overlaps(program, step);
    for (const int id : step.outputs) is_late[id] = waits;
    (waits ? late : early).push_back(std::move(step));
  }
  std::ranges::move(late, std::back_inserter(early));
  return early;
}

}  // namespace

Schedule overlap_exchanges(Schedule schedule) {
  auto& [program, steps] = schedule;
  steps = with_waits_last(program, std::move(steps));
  std::vector<int> writer(program.nodes.size(), -1);
  std::vector<int>
      turns;  // A step runs at the turn of the same number, or else at the end of an earlier one.
  std::multimap<int, Step> early;
  const auto writer_of = [&](int id) { return writer[storage_of(program, id)]; };
  const auto turn_after = [&](const std::vector<int>& inputs) {
    int turn = early.empty() ? -1 : early.rbegin()->first;
    for (const int id : inputs) turn = std::max(turn, writer_of(id) < 0 ? -1 : turns[writer_of(id)]);
    return turn;
  };

  for (int time = 0; time < std::ssize(steps); ++time) {
    Step& step = steps[time];
    turns.push_back(time);
    for (const int id : step.outputs) writer[id] = time;
    if (!overlaps(program, step)) continue;
    Node node = program.nodes[step.outputs[0]];

    // The loop that adds a gradient to its sum comes after the whole backward pass, and moves up too.
    if (const int loop = writer_of(step.inputs[0]);
        loop >= 0 && turns[loop] == loop && steps[loop].is_loop && steps[loop].shape == node.type.shape) {
      turns[loop] = std::min(loop, turn_after(steps[loop].inputs));
      if (turns[loop] < loop) early.emplace(turns[loop], steps[loop]);
    }
    node.op = &kStartAllReduce;
    const int started = append(program.nodes, std::move(node));
    early.emplace(turn_after(step.inputs), Step{.inputs = step.inputs, .outputs = {started}});
    step.inputs[0] = program.nodes[step.outputs[0]].inputs[0] = started;
  }

  std::vector<Step> ordered;
  for (int turn = -1; turn < std::ssize(steps); ++turn) {
    if (turn >= 0 && turns[turn] == turn) ordered.push_back(std::move(steps[turn]));
    for (auto [at, end] = early.equal_range(turn); at != end; ++at) ordered.push_back(std::move(at->second));
  }
  return {std::move(program), std::move(ordered)};
}

}  // namespace gradus
