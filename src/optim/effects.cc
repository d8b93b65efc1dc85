#include "optim/effects.h"

#include <algorithm>
#include <limits>

#include "ops/normalization.h"

namespace gradus::optim {

Effect moving_average(const Scope& scope, const std::vector<Variable>& weights, const Effect& update,
                      double decay) {
  const Variable count = scope.state(kAveragedUpdates, {i32, {}}, init::zeros());
  Effect effect = assign(count, count + 1);
  const Value share = (decay - 1) / expm1(cast(count + 1, f32) * finite_log(decay));  // (1 - d) / (1 - d^t)
  for (const Variable weight : weights) {
    if (weight.dtype() != f32) continue;
    const auto changed = std::ranges::find_if(
        update.assignments, [&](const Assignment& assignment) { return assignment.variable.is(weight); });
    const Value next = changed == update.assignments.end() ? weight : changed->value;
    const Variable average = scope.state(weight.name(), weight.type(), init::zeros());
    const Value so_far =
        where(cast(count, f32), average, 0);  // Until the first update, it may hold anything.
    effect += assign(average, so_far + (next - so_far) * share);
  }
  return effect;
}

Value is_finite(Value x) { return less(abs(x), std::numeric_limits<float>::max()); }

Effect only_if(Value condition, Effect effect) {
  for (auto& [variable, value] : effect.assignments) value = where(condition, value, variable);
  return effect;
}

}  // namespace gradus::optim
