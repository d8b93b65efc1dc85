#include "backends/cpu/compiler.h"

#include "ops/primitives.h"
#include "passes/normalized.h"
#include "passes/overlap.h"
#include "passes/recompute.h"
#include "passes/rematerialize.h"
#include "passes/simplify.h"
#include "passes/stages.h"

namespace gradus::cpu {
namespace {

/// A variable that is assigned another variable gets a copy of it, which no other store can change.
Program with_stores_copied(Program program) {
  for (Program::Store& store : program.stores) {
    if (program.nodes[storage_of(program, store.value)].op != &kVariable) continue;
    store.value = append(
        program.nodes, {.op = &kBroadcast, .inputs = {store.value}, .type = program.nodes[store.value].type});
  }
  return program;
}

Schedule schedule_of(const Program& program, int threads, int64_t budget) {
  return gather_stages(fuse(with_stores_copied(recompute(program, budget / 3))), threads, budget / 4 * 3);
}

}  // namespace

Routine compile_routine(const Program& given, int threads, int64_t limit) {
  const Program program = exploit_norms(simplify(given));
  Routine best(overlap_exchanges(schedule_of(program, threads, INT64_MAX)), threads);
  // Workspaces, packing and work in place make the arena differ from a budget, so ever lower ones are tried.
  const int64_t lowest = best.arena_bytes() / 32;
  for (int64_t budget = best.arena_bytes() / 10 * 9; best.arena_bytes() > limit && budget > lowest;
       budget = budget / 10 * 9) {
    std::optional<Schedule> leaner = rematerialize(schedule_of(program, threads, budget), budget);
    if (!leaner) break;
    Routine routine(overlap_exchanges(std::move(*leaner)), threads);
    if (routine.arena_bytes() < best.arena_bytes()) best = std::move(routine);
  }
  return best;
}

}  // namespace gradus::cpu
