#include <limits>

#include "graph/op_call.h"
#include "ops/primitives.h"

namespace gradus {

Value log_softmax(const Input& logits) {
  const OpCall call("log_softmax", logits);
  call.expect_f32();
  call.expect_rank_from(0, 1);
  const Value shifted = logits - stop_gradient(max(logits, {-1}, {.keep_dims = true}));
  return shifted - log(sum(exp(shifted), {-1}, {.keep_dims = true}));
}

Value softmax(const Input& logits) { return exp(log_softmax(logits)); }

Value one_hot(const Input& labels, int64_t classes) {
  const OpCall call("one_hot", labels);
  if (labels.dtype() != i32) throw call.error("takes i32 labels, but got {}", describe(labels));
  check_shape(call.place(), {classes});
  Shape column = labels.shape();
  column.push_back(1);
  return equal(reshape(labels, column), cast(iota(labels.graph(), {classes}), i32));
}

Value cross_entropy(const Input& logits, const Input& labels, double label_smoothing) {
  const OpCall call("cross_entropy", logits.place, {logits, labels});
  call.expect_axes(0, "N, classes");
  call.expect_fixed(0, 1);
  if (labels.type() != TensorType{i32, {logits.dim(0)}}) {
    throw call.error("logits {} need one i32 label each, but got {}", describe(logits), describe(labels));
  }
  if (!(label_smoothing >= 0) || label_smoothing > 1) {
    throw call.error("the label smoothing is {}, but must be from 0 to 1", label_smoothing);
  }
  const Value log_p = log_softmax(logits);
  const Value chosen = one_hot(labels, logits.dim(1));
  Value loss = -sum(where(chosen, log_p, 0), {1});  // Not a product: a masked logit of -inf stays out.
  if (label_smoothing > 0) loss = (1 - label_smoothing) * loss - label_smoothing * mean(log_p, {1});
  return where(sum(chosen, {1}), loss, std::numeric_limits<double>::quiet_NaN());
}

}  // namespace gradus
