#include "base/random.h"
#include "gradus/nn.h"
#include "graph/op_call.h"
#include "nn/drop_path.h"
#include "nn/scope.h"
#include "ops/normalization.h"
#include "ops/primitives.h"

namespace gradus {
namespace {

/// Numbers in [0, 1), which differ from those of any other call.
Value draws_for(const Scope& scope, const Input& x, const Shape& shape) {
  ScopeTree& tree = ScopeTree::of(scope);
  const Value keys = tree.hooks.example_keys;
  uint64_t seed = derive_key(GraphData::of(x).seed, scope.path());
  if (const int earlier_calls = tree.random_calls[scope.path()]++; earlier_calls > 0)
    seed = threefry(seed, earlier_calls);
  return keys ? keyed_uniform({keys, x.place}, shape, seed) : random_uniform(x.graph(), shape);
}

/// Makes the weights for real channels. The shape counts the numbers of the scope's algebra.
Value kernel_of(const Scope& scope, Shape shape, const Initializer& initializer) {
  const Algebra& algebra = ScopeTree::algebra_of(scope);
  shape.back() *= algebra.components;
  return real_kernel(algebra, scope.parameter("weight", shape, initializer, Role::kernel));
}

Value with_bias(const Scope& scope, Value y) {
  return y + scope.parameter("bias", {y.dim(-1)}, init::zeros(), Role::bias);
}

int64_t width_of(const Scope& scope, Value x) { return x.dim(-1) / ScopeTree::algebra_of(scope).components; }

}  // namespace

Value dense(const Scope& scope, const Input& x, const DenseLayer& layer) {
  const OpCall call("dense", x);
  if (x.rank() != 2 && x.rank() != 3)
    throw call.error("takes [N, features] or [N, tokens, features], but got {}", describe(x))
        .fix("use flatten(x)");
  const Value y = matmul(x, kernel_of(scope, {width_of(scope, x), layer.features}, layer.weight));
  return layer.bias ? with_bias(scope, y) : y;
}

Value conv2d(const Scope& scope, const Input& x, const ConvLayer& layer) {
  const OpCall call("conv2d", x);
  call.expect_axes(0, "N, H, W, C");
  if (layer.groups < 1 || width_of(scope, x) % layer.groups != 0) {
    throw call.error("{} groups do not divide the channels of {}", layer.groups, describe(x));
  }
  const Shape shape{layer.kernel.height, layer.kernel.width, width_of(scope, x) / layer.groups,
                    layer.channels};
  const Value y = conv2d(x, kernel_of(scope, shape, layer.weight),
                         {layer.stride, layer.padding, layer.dilation, layer.groups});
  return layer.bias ? with_bias(scope, y) : y;
}

Value batch_norm(const Scope& scope, const Input& x, const BatchNormLayer& layer) {
  const OpCall call("batch_norm", x);
  call.expect_rank_from(0, 2);
  if (!(layer.momentum >= 0) || layer.momentum > 1) {
    throw call.error("the momentum is {}, but must be from 0 to 1", layer.momentum);
  }
  const Shape channels{x.dim(-1)};
  const Value weight = scope.parameter("weight", channels, layer.weight, Role::norm);
  const Value bias = scope.parameter("bias", channels, init::zeros(), Role::norm);
  const Variable running_mean = scope.state("running_mean", {f32, channels}, init::zeros());
  const Variable running_var = scope.state("running_var", {f32, channels}, init::ones());
  const Variable tracked = scope.state("num_batches_tracked", {i32, {}}, init::zeros());
  if (!measures_batch(scope)) return batch_norm(x, {running_mean, running_var}, weight, bias, layer.epsilon);

  const int64_t group = scope.options().norm_group;
  ScopeTree& tree = ScopeTree::of(scope);
  const std::optional<Measured> expansion =
      tree.hooks.measures_expansions ? measure_expansion(x, group) : std::nullopt;
  const Moments moments = expansion ? expansion->moments : batch_moments(x, group);
  tree.track({running_mean, moments.mean, layer.momentum});
  tree.track({running_var, unbiased_variance(moments.variance, x, group), layer.momentum});
  tree.change(tracked, [groups = group_count(x, group)](Value count) { return count + groups; });
  return batch_norm({expansion ? expansion->y : x, x.place}, moments, weight, bias, layer.epsilon);
}

Value layer_norm(const Scope& scope, const Input& x, const LayerNormLayer& layer) {
  OpCall("layer_norm", x).expect_rank_from(0, 2);
  const Value weight = scope.parameter("weight", {x.dim(-1)}, init::ones(), Role::norm);
  return layer_norm(x, weight, scope.parameter("bias", {x.dim(-1)}, init::zeros(), Role::norm),
                    layer.epsilon);
}

Value attention(const Scope& scope, const Input& x, const AttentionLayer& layer) {
  OpCall("attention", x).expect_axes(0, "N, tokens, features");
  const Value qkv = dense(scope["qkv"], x, {.features = 3 * x.dim(2), .weight = layer.weight});
  return dense(scope["proj"], attention({qkv, x.place}, layer.heads),
               {.features = x.dim(2), .weight = layer.weight});
}

Value dropout(const Scope& scope, const Input& x, double rate) {
  const OpCall call("dropout", x);
  call.expect_f32();
  if (!(rate >= 0) || rate >= 1) throw call.error("the rate is {}, but must be at least 0 and below 1", rate);
  if (!scope.options().training || rate == 0) return x;
  return where(less(draws_for(scope["dropout"], x, x.shape()), rate), 0, x * (1 / (1 - rate)));
}

Value drop_path(const Scope& scope, Value x, Value rate) {
  if (!scope.options().training) return x;
  Shape one_each(x.rank(), 1);
  one_each[0] = x.dim(0);
  return x * where(less(draws_for(scope["drop_path"], x, one_each), rate), 0, 1 / (1 - rate));
}

}  // namespace gradus
