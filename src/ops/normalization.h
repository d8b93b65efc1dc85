#pragma once

#include "gradus/ops.h"

namespace gradus {

/// The variance of batch_moments(x, group), with Bessel's correction for the size of each group.
Value unbiased_variance(Value variance, Value x, int64_t group);

/// The number of groups in the batch x, as an i32 scalar.
Value group_count(Value x, int64_t group);

/// `running` [C] after running += momentum * (figure - running) for each group in turn.
/// `figures` is [N, 1..., C], as batch_moments gives them.
Value moving_average(Value running, Value figures, double momentum, int64_t group);

/// log(x), kept finite at 0, so that exp(n * it) is x^n for every whole n from 0.
double finite_log(double x);

}  // namespace gradus
