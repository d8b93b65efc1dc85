#include "passes/overlap.h"

#include <algorithm>
#include <map>

#include "ops/all_reduce.h"
#include "ops/primitives.h"

namespace gradus {

const OpDef kStartAllReduce{.name = "start_all_reduce", .kind = OpKind::collective};

Schedule overlap_exchanges(Schedule schedule) {
  auto& [program, steps] = schedule;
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
    if (step.outputs.empty()) continue;
    Node node = program.nodes[step.outputs[0]];
    if (node.op != &kAllReduce || !node.attribute.get<Exchange>().overlaps) continue;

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
