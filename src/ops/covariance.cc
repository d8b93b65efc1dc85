#include "graph/op_call.h"
#include "ops/definition.h"
#include "ops/primitives.h"

namespace gradus {
namespace {

/// [N, pixels, C]
Value as_rows(Value x) { return reshape(x, {x.dim(0), x.dim(1) * x.dim(2), x.dim(3)}); }
double pixels_of(Value x) { return static_cast<double>(x.dim(1) * x.dim(2)); }

/// dx = (x - centre) (dy + dy^T) / pixels. The two are multiplied apart, so that only x has to be kept.
Value covariance_gradient(const Backward& op) {
  const Value factor = (op.dy + transpose(op.dy, {0, 2, 1})) / pixels_of(op.x(0));
  const auto times_factor = [&](Value x) { return reshape(matmul(as_rows(x), factor), x.shape()); };
  const Value dx = times_factor(op.x(0)) - times_factor(op.x(1));
  return op.wanted == 0 ? dx : -sum_to(dx, op.x(1).shape());
}

Samples covariances() {
  Samples samples;
  for (const Shape& shape : {Shape{1, 1, 1, 1}, {2, 3, 5, 7}, {3, 13, 11, 19}})
    samples.push_back(
        {{shape, {shape[0], 1, 1, shape[3]}}, [](const Values& x) { return covariance(x[0], x[1]); }});
  return samples;
}

}  // namespace

const OpDef kCovariance{.name = "covariance",
                        .batching = batched<2>,
                        .gradient = covariance_gradient,
                        .reference = reference_by_definition,
                        .samples = covariances,
                        .definition = [](const Values& x, const Attribute&) {
                          const Value centred = as_rows(x[0] - x[1]);
                          return matmul(transpose(centred, {0, 2, 1}), centred) / pixels_of(x[0]);
                        }};

Value covariance(Value x, Value centre) {
  return add_node(kCovariance, {x, centre}, {f32, {x.dim(0), x.dim(3), x.dim(3)}});
}

}  // namespace gradus
