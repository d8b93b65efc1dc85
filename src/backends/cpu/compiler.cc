#include "backends/cpu/compiler.h"

#include "backends/cpu/limits.h"
#include "backends/cpu/winograd/polyphase.h"
#include "ops/primitives.h"
#include "passes/epilogues.h"
#include "passes/normalized.h"
#include "passes/overlap.h"
#include "passes/recompute.h"
#include "passes/rematerialize.h"
#include "passes/simplify.h"
#include "passes/stages.h"

#include <cmath>

namespace gradus::cpu {
namespace {

/// Larger cache tiles gain nothing, and leave the threads fewer of them.
constexpr int64_t kLargestTile = 512 << 10;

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
  const int64_t tile_bytes = std::min(second_level_floats() * kElementBytes, kLargestTile);
  return gather_stages(fuse(with_stores_copied(split_phases(recompute(program, budget / 3)))),
                       {threads, tile_bytes, budget / 4 * 3});
}

}  // namespace

Routine compile_routine(const Program& given, int threads, int64_t limit) {
  const Program program = fuse_epilogues(exploit_norms(simplify(given)));
  const auto routine_within = [&](int64_t budget) -> std::optional<Routine> {
    std::optional<Schedule> schedule = schedule_of(program, threads, budget);
    if (budget != INT64_MAX) schedule = rematerialize(*schedule, budget);
    if (!schedule) return std::nullopt;
    return Routine(overlap_exchanges(std::move(*schedule)), threads);
  };
  std::optional<Routine> latest = routine_within(INT64_MAX);
  const int64_t whole = latest ? latest->arena_bytes() : 0;

  // Workspaces, packing and work in place make the arena differ from a budget. So this bisects the budgets
  // whole * 0.9^k for the highest that fits, or else keeps the least arena. It holds one routine at a time.
  constexpr int kLowest = 32;
  const auto budget_at = [&](int k) {
    return k == 0 ? INT64_MAX : static_cast<int64_t>(static_cast<double>(whole) * std::pow(0.9, k));
  };
  int best = 0;
  int64_t best_bytes = whole;
  int tried = 0;
  for (int low = 1, high = whole <= limit ? 0 : kLowest; low <= high;) {
    tried = (low + high) / 2;
    latest.reset();
    latest = routine_within(budget_at(tried));
    const int64_t bytes = latest ? latest->arena_bytes() : INT64_MAX;
    if (bytes <= limit || bytes < best_bytes) std::tie(best, best_bytes) = std::pair(tried, bytes);
    if (latest && bytes > limit) {
      low = tried + 1;
    } else {
      high = tried - 1;
    }
  }
  if (tried != best) {
    latest.reset();
    latest = routine_within(budget_at(best));
  }
  return std::move(latest).value();  // NOLINT(bugprone-unchecked-optional-access): it was made before.
}

}  // namespace gradus::cpu
