#include <cmath>

#include "graph/op_call.h"
#include "ops/definition.h"
#include "ops/primitives.h"

namespace gradus {
namespace {

Value attention_definition(const Values& x, const Attribute& attribute) {
  const Value qkv = x[0];
  const auto heads = attribute.get<int64_t>();
  const int64_t width = qkv.dim(2) / 3;
  const auto by_head = [&](int64_t part, const Axes& order) {
    const Value tokens = slice(qkv, {{}, {}, {part * width, (part + 1) * width}});
    return transpose(reshape(tokens, {qkv.dim(0), qkv.dim(1), heads, width / heads}), order);
  };
  const Value queries = by_head(0, {0, 2, 1, 3});
  const Value keys = by_head(1, {0, 2, 3, 1});
  const Value values = by_head(2, {0, 2, 1, 3});
  const Value scores =
      matmul(queries, keys) * std::sqrt(static_cast<double>(heads) / static_cast<double>(width));
  return reshape(transpose(matmul(softmax(scores), values), {0, 2, 1, 3}), {qkv.dim(0), qkv.dim(1), width});
}

Samples attentions() {
  const auto sample = [](const Shape& shape, int64_t heads) {
    return Sample{{shape}, [=](const Values& x) { return attention(x[0] * 2, heads); }};
  };
  return {sample({1, 1, 3}, 1), sample({2, 5, 18}, 2), sample({3, 19, 51}, 1), sample({1, 7, 144}, 3)};
}

}  // namespace

const OpDef kAttention{.name = "attention",
                       .kind = OpKind::contraction,
                       .gradient =
                           [](const Backward& op) {
                             return add_node(kAttentionGradient, {op.x(), op.dy}, op.x().type(),
                                             op.node.attribute);
                           },
                       .reference = reference_by_definition,
                       .samples = attentions,
                       .definition = attention_definition};

const OpDef kAttentionGradient{.name = "attention_gradient",
                               .kind = OpKind::contraction,
                               .gradient = gradient_by_definition,
                               .reference = reference_by_definition,
                               .samples = attentions,
                               .definition = [](const Values& x, const Attribute& heads) {
                                 return pull_back(kAttention, {x[0]}, heads, 0, x[1]);
                               }};

Value attention(const Input& qkv, int64_t heads) {
  const OpCall call("attention", qkv);
  call.expect_f32();
  call.expect_axes(0, "N, tokens, 3 x features");
  call.expect_fixed(0, 1);
  if (heads < 1 || heads > qkv.dim(2) || qkv.dim(2) % (3 * heads) != 0) {
    throw call.error("the last axis of {} does not divide into queries, keys and values for {} heads",
                     describe(qkv), heads);
  }
  return call.add(kAttention, {f32, {qkv.dim(0), qkv.dim(1), qkv.dim(2) / 3}}, Attribute::of(heads));
}

}  // namespace gradus
