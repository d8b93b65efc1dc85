// Where a model enters its algebra and leaves it, and where its head begins.

#include "models/layers.h"
#include "ops/channels.h"

namespace gradus {

Value Layers::enter_algebra(Value x) {
  const AlgebraOptions& wanted = options_->algebra;
  Layers real = (*this)["to_algebra"];
  real.style = keras_style();
  use_algebra(*wanted.numbers);
  if (components() == 1) return x;
  if (wanted.entry == "joint") return pad_channels(x, 1, 0);
  if (wanted.entry == "grayscale")
    return concatenate(
        {sum(x * constant(x.graph(), {0.2989, 0.5870, 0.1140}), {-1}, {.keep_dims = true}), x});
  Values parts{x};
  const size_t penalised = assembly_->kernels.size();
  for (int a = 1; wanted.entry == "learned" && a < components(); ++a) {
    Value y = x;
    for (int i = 0; i < 2; ++i)
      y = real[a][i]["conv"].conv(real.relu(real[a][i]["bn"].norm(y)), x.dim(-1), 3);
    parts.push_back(y);
  }
  assembly_->kernels.resize(penalised);  // The kernels of a conversion get no L2 penalty.
  return interleave(parts, components());
}

Value Layers::begin(Value images) { return options_->algebra.in_body ? enter_algebra(images) : images; }

void Layers::end_block(std::initializer_list<Value*> live) {
  if (++blocks_ != options_->algebra.blocks) return;
  for (Value* x : live) *x = from_algebra(ScopeTree::algebra_of(scope_), *x, options_->algebra.exit);
  use_algebra(algebras().front());
}

Value Layers::classify(Value features, const std::function<Value(const Layers&, Value)>& head) const {
  const AlgebraOptions& wanted = options_->algebra;
  Layers last = *this;
  if (!style.is_auxiliary) {
    last.style.penalty = std::nullopt;
    assembly_->features = features;
  }
  Value x = dropout(features);
  if (!wanted.in_body) x = last.enter_algebra(x);
  if (!wanted.in_classifier) {
    x = from_algebra(ScopeTree::algebra_of(scope_), x, wanted.exit);
    last.use_algebra(algebras().front());
  }
  ScopeTree& tree = ScopeTree::of(scope_);
  const size_t body = tree.parameters.size();
  const Value logits = flatten(head(last, x));
  for (size_t i = body; i < tree.parameters.size(); ++i)
    tree.head.parameters.push_back(tree.parameters[i].variable);
  tree.head.is_linear &= assembly_->layers.back().kind == "dense" &&
                         (last.components() == 1 || wanted.exit == "basic" || wanted.exit == "avg_pool");
  return from_algebra(ScopeTree::algebra_of(last.scope_), logits, wanted.exit);
}

Value Layers::classify(Value features, const std::string& name, const Initializer& weight) const {
  return classify(flatten(features), [&](const Layers& s, Value x) {
    Layers layer = s[name];
    layer.style.weight = weight;
    layer.style.algebra_weight = std::nullopt;
    return layer.dense(x, options_->classes);
  });
}

}  // namespace gradus
