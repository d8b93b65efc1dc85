#pragma once

#include "gradus/nn.h"

// What a trainer builds around an optimizer's step.
namespace gradus::optim {

/// Keeps, as `scope.<name>`, the moving average of each f32 weight as `update` leaves it. It is optax's ema
/// with debiasing: update k of t weighs decay^(t - k), and the weights before the first count for nothing.
Effect moving_average(const Scope& scope, const std::vector<Variable>& weights, const Effect& update,
                      double decay);

/// The name, in that scope, of the number of updates that the average has seen.
inline constexpr const char* kAveragedUpdates = "updates";

/// 1 where x is finite, and else 0.
Value is_finite(Value x);

/// All of the effect where the condition is above zero, and else none of it.
Effect only_if(Value condition, Effect effect);

}  // namespace gradus::optim
