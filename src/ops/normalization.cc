#include "ops/normalization.h"

#include <cmath>

#include "graph/op_call.h"
#include "ops/all_reduce.h"
#include "ops/convolution.h"
#include "ops/primitives.h"

// Batch norm is a composition. Each example is summarised alone, and only the small summaries meet, in
// group_sum. So the back end's fuser serves it, and that one op is all that spans examples.
namespace gradus {
namespace {

const BatchShard* shard_of(Value x) { return GraphData::of(x).shard.get(); }
bool spans_ranks(const BatchShard* shard) { return shard != nullptr && shard->team->size() > 1; }

Value group_sum(Value x, int64_t group) {
  const BatchShard* shard = shard_of(x);
  if (!spans_ranks(shard)) return add_node(kGroupSum, {x}, x.type(), Attribute::of(group));
  return broadcast_to(all_reduce(sum(x, {0}, {.keep_dims = true}), shard->team), x.shape());
}

/// [N, 1...], with the rank of `like`.
Shape one_per_example(Value like) {
  Shape shape(like.rank(), 1);
  shape[0] = like.dim(0);
  return shape;
}

/// BatchShard::present with the rank of `like`. Unset where all examples count.
Value presence(Value like) {
  const BatchShard* shard = shard_of(like);
  if (shard == nullptr || !shard->present || like.dim(0) != kBatch) return {};
  return reshape(shard->present, one_per_example(like));
}

/// How many examples count in each one's group. All layers share it, so that ranks exchange it once.
Value present_in_group(Value like, int64_t group) {
  if (!presence(like)) return group_sum(ones(like.graph(), {f32, one_per_example(like)}), group);
  const BatchShard& shard = *shard_of(like);
  Value& count = shard.counts[group];
  if (!count) count = group_sum(reshape(shard.present, {kBatch, 1}), group);
  return reshape(count, one_per_example(like));
}

Value group_sizes(Value like, int64_t group) {
  const Value count = present_in_group(like, group);
  return presence(like) ? maximum(count, 1) : count;
}

/// An example that does not count is a group by itself: by the statistics of others, it could grow until it
/// is not finite.
Value group_mean(Value x, Value sizes, int64_t group) {
  const Value present = presence(x);
  if (!present) return group_sum(x, group) / sizes;
  return where(present, group_sum(where(present, x, 0), group) / sizes, x);
}

/// Each example's group, counted from 0.
Value group_numbers(Value like, int64_t group) {
  const Value example = iota(like.graph(), one_per_example(like));
  return group > 0 ? floor((example + 0.5) / static_cast<double>(group)) : zeros_like(example);
}

/// The values that one example has for each channel.
double pixel_count(Value x) {
  return static_cast<double>(element_count({x.shape().begin() + 1, x.shape().end() - 1}));
}

Moments example_moments(Value x) {
  if (pixel_count(x) == 1) return {x, zeros_like(x)};
  Axes pixel_axes;
  std::vector<Range> first_pixel(1);
  for (int axis = 1; axis < x.rank() - 1; ++axis) {
    pixel_axes.push_back(axis);
    first_pixel.push_back({.stop = 1});
  }
  // One pass, around a value of the data itself: E[x^2] - E[x]^2 would cancel for a mean far from 0.
  const Value pivot = stop_gradient(slice(x, first_pixel));
  const Value shifted = x - pivot;
  const Value offset = mean(shifted, pixel_axes, {.keep_dims = true});
  const Value spread = mean(square(shifted), pixel_axes, {.keep_dims = true});
  return {pivot + offset, spread - square(offset)};
}

/// For y = x w: the mean is mean(x) w, and the variance of column c is w_c^T covariance(x) w_c.
Moments example_moments_of_product(Value x, Value filters) {
  const Value w = reshape(filters, {x.dim(3), -1});
  const Value centre = mean(x, {1, 2}, {.keep_dims = true});
  // The covariance's derivative by its centre is zero at the mean.
  const Value variance = sum(matmul(covariance(x, stop_gradient(centre)), w) * w, {1});
  return {matmul(centre, w), reshape(relu(variance), {x.dim(0), 1, 1, w.dim(1)})};
}

Moments group_moments(const Moments& example, Value x, int64_t group) {
  const Value sizes = group_sizes(x, group);
  const Value mean = group_mean(example.mean, sizes, group);
  return {mean, group_mean(example.variance + square(example.mean - mean), sizes, group)};
}

}  // namespace

const OpDef kGroupSum{
    // y[n] = the sum of x[m] over the examples m in n's group.
    .name = "group_sum",
    .gradient = [](const Backward& op) { return group_sum(op.dy, op.attribute<int64_t>()); },
    .reference =
        [](const Evaluation& op) {
          const int64_t examples = op.y.shape[0];
          const int64_t length = op.y.size() / examples;
          const int64_t group = op.attribute<int64_t>() > 0 ? op.attribute<int64_t>() : examples;
          for (int64_t i = 0; i < op.y.size(); ++i) {
            const int64_t first = i / length / group * group;
            for (int64_t m = first; m < std::min(examples, first + group); ++m) {
              op.y.values[i] += op.x().values[m * length + i % length];
            }
          }
        },
    .samples =
        [] {
          const auto normalized = [](const Shape& shape, int64_t group) {
            return Sample{{shape, {shape.back()}, {shape.back()}}, [=](const Values& x) {
                            return batch_norm(x[0], batch_moments(x[0], group), x[1], x[2]);
                          }};
          };
          return Samples{{{{5, 19}}, [](const Values& x) { return group_sum(x[0], 2); }},
                         normalized({3, 5, 2, 7}, 0),
                         normalized({5, 3, 3, 17}, 2),
                         normalized({9, 3}, 0)};
        }};

Moments batch_moments(const Input& x, int64_t group) {
  const OpCall call("batch_moments", x);
  call.expect_f32();
  call.expect_rank_from(0, 2);
  call.expect_fixed(0, 1);
  if (group < 0) throw call.error("the group has {} examples", group).fix("pass 0 for the whole batch");
  return group_moments(example_moments(x), x, group);
}

std::optional<Measured> measure_expansion(Value y, int64_t group) {
  GraphData& graph = GraphData::of(y);
  const Node& node = GraphData::node(y);
  if (node.op != &kConv) return std::nullopt;
  const Value x = graph.value(node.inputs[0]);
  const Value w = graph.value(node.inputs[1]);
  if (!Convolution(node, x.shape(), w.shape()).is_cheap_expansion()) return std::nullopt;
  const Moments moments = group_moments(example_moments_of_product(x, w), y, group);
  return Measured{add_node(kConv, {x, w}, node.type, node.attribute), moments};
}

Value batch_norm(const Input& x, const Moments& moments, Value weight, Value bias, double epsilon) {
  const OpCall call("batch_norm", x.place, {x, moments.mean, moments.variance, weight, bias});
  call.expect_f32();
  call.expect_rank_from(0, 2);
  for (const Value statistic : {moments.mean, moments.variance, weight, bias}) {
    if (broadcast(statistic.shape(), x.shape()) != x.shape()) {
      throw call.error("{} does not fit the channels of {}", describe(statistic), describe(x));
    }
  }
  const Value scale = weight / sqrt(moments.variance + epsilon);
  const Value shift = bias - moments.mean * scale;
  return x * scale + shift;
}

Value unbiased_variance(Value variance, Value x, int64_t group) {
  const Value count = group_sizes(x, group) * pixel_count(x);
  return variance * (count / maximum(count - 1, 1));
}

Value group_count(Value x, int64_t group) {
  const Value present = presence(x);
  if (!present) return cast(max(group_numbers(x, group)) + 1, i32);
  const BatchShard* shard = shard_of(x);
  if (!spans_ranks(shard)) return cast(floor(sum(present / group_sizes(x, group)) + 0.5), i32);
  return cast(minimum(max(present_in_group(x, group)), 1) * (shard->team->rank() == 0 ? 1 : 0), i32);
}

Value moving_average(Value running, Value batch_stats, double momentum, int64_t group) {
  // A group with k later ones weighs momentum * (1 - momentum)^k, which is divided among its examples.
  const Value own_group = group_numbers(batch_stats, group);
  const Value later = max(own_group) - own_group;
  const auto weight_of = [&](Value k) { return momentum * exp(k * finite_log(1 - momentum)); };
  const BatchShard* shard = shard_of(batch_stats);
  Value weight = weight_of(shard == nullptr ? later : later + shard->later_groups);
  if (const Value present = presence(batch_stats)) weight = weight * present;
  return running +
         sum_to((batch_stats - running) * (weight / group_sizes(batch_stats, group)), running.shape());
}

Value batch_mean(Value batch_stats, const Shape& shape) {
  const Value shard = 1 / group_sizes(batch_stats, 0);
  const Value present = presence(batch_stats);
  return sum_to(batch_stats * (present ? shard * present : shard), shape);
}

double finite_log(double x) { return std::max(std::log(x), -80.0); }

}  // namespace gradus
