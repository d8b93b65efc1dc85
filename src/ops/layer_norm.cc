#include "graph/op_call.h"
#include "ops/definition.h"
#include "ops/primitives.h"

namespace gradus {
namespace {

Value standardized(Value x, const Attribute& epsilon) {
  const Value centred = x - mean(x, {-1}, {.keep_dims = true});
  return centred / sqrt(mean(square(centred), {-1}, {.keep_dims = true}) + epsilon.get<double>());
}

Samples layer_norms() {
  Samples samples;
  for (const Shape& shape : {Shape{1, 1}, {5, 19}, {2, 3, 64}, {2, 3, 2, 7}}) {
    samples.push_back({{shape, {shape.back()}, {shape.back()}},
                       [](const Values& x) { return layer_norm(x[0] + 3, x[1], x[2], 1e-3); }});
  }
  return samples;
}

Value layer_norm_gradient(const Backward& op) {
  const TensorType& type = op.x(op.wanted).type();
  if (op.wanted == 0)
    return add_node(kLayerNormInputGradient, {op.x(0), op.dy, op.x(1)}, type, op.node.attribute);
  if (op.wanted == 1) return add_node(kLayerNormWeightGradient, {op.x(0), op.dy}, type, op.node.attribute);
  return sum_to(op.dy, type.shape);
}

}  // namespace

const OpDef kLayerNorm{.name = "layer_norm",
                       .batching = batched<1>,
                       .gradient = layer_norm_gradient,
                       .reference = reference_by_definition,
                       .samples = layer_norms,
                       .definition = [](const Values& x, const Attribute& epsilon) {
                         return standardized(x[0], epsilon) * x[1] + x[2];
                       }};

const OpDef kLayerNormInputGradient{.name = "layer_norm_input_gradient",
                                    .batching = batched<2>,
                                    .gradient = gradient_by_definition,
                                    .reference = reference_by_definition,
                                    .samples = layer_norms,
                                    .definition = [](const Values& x, const Attribute& epsilon) {
                                      return pull_back(kLayerNorm, {x[0], x[2], zeros_like(x[2])}, epsilon, 0,
                                                       x[1]);
                                    }};

const OpDef kLayerNormWeightGradient{.name = "layer_norm_weight_gradient",
                                     .batching = batched<2, true>,
                                     .gradient = gradient_by_definition,
                                     .reference = reference_by_definition,
                                     .samples = layer_norms,
                                     .definition = [](const Values& x, const Attribute& epsilon) {
                                       return sum_to(standardized(x[0], epsilon) * x[1], {x[0].dim(-1)});
                                     }};

Value layer_norm(const Input& x, Value weight, Value bias, double epsilon) {
  const OpCall call("layer_norm", x.place, {x, weight, bias});
  call.expect_f32();
  call.expect_rank_from(0, 2);
  call.expect_fixed(0, x.rank() - 1);
  for (const Value vector : {weight, bias}) {
    if (vector.shape() != Shape{x.dim(-1)})
      throw call.error("{} does not fit the last axis of {}", describe(vector), describe(x));
  }
  if (!(epsilon >= 0)) throw call.error("epsilon is {}, but must be at least 0", epsilon);
  return call.add(kLayerNorm, x.type(), Attribute::of(epsilon));
}

}  // namespace gradus
