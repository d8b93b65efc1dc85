#pragma once

#include <map>
#include <memory>
#include <optional>

#include "base/communicator.h"
#include "gradus/ops.h"

namespace gradus {

/// Where a batch stands in an update that is computed in shards, in turn or on several ranks. A shard is
/// whole groups, or else a part of one. What the shares add to a running statistic sums to the update's
/// change.
struct BatchShard {
  Value later_groups;  ///< Those of the update that come after this shard's.
  /// f32 [N]: 0 for an example that counts for nothing, and else 1. That is a bad file, or the stand-in that
  /// a rank without examples computes to keep in step. Unset where there can be none.
  Value present;
  std::shared_ptr<Communicator> team;       ///< The ranks that have the parts of one group.
  mutable std::map<int64_t, Value> counts;  ///< [N] by group size: the examples present in each one's group.
};

struct Measured {
  Value y;
  Moments moments;
};

/// If y is a cheap expansion: its batch_moments, from the mean and the covariance of its narrow input, and
/// y again. That copy follows the moments in the graph, so it waits for other examples neither forward nor
/// backward, and it is never stored whole. This needs products in fp32.
std::optional<Measured> measure_expansion(Value y, int64_t group);

/// The variance of batch_moments(x, group), with Bessel's correction for the size of each group.
Value unbiased_variance(Value variance, Value x, int64_t group);

/// The number of groups in the batch x, as an i32 scalar.
Value group_count(Value x, int64_t group);

/// `running` [C] after running += momentum * (statistic - running) for each group in turn.
/// `batch_stats` is [N, 1..., C], as batch_moments gives them.
Value moving_average(Value running, Value batch_stats, double momentum, int64_t group);

/// The mean of `batch_stats` over the examples of the batch, in the shape of a running statistic.
Value batch_mean(Value batch_stats, const Shape& shape);

/// log(x), kept finite at 0, so that exp(n * it) is x^n for every whole n from 0.
double finite_log(double x);

}  // namespace gradus
