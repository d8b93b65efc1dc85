#include "optim/transforms.h"

#include "base/error.h"

namespace gradus::optim {
namespace {

/// The reshape keeps this reduction from being fused with the optimizer's loop, which may depend on its
/// result.
Value squared_norm(Value x) { return sum(square(reshape(x, {-1}))); }

}  // namespace

Variable slot(const Scope& scope, Variable parameter) {
  return scope.state(parameter.name(), parameter.type(), init::zeros());
}

Variable shared_slot(const Scope& scope, const Updates& updates, DType dtype,
                     const Initializer& initializer) {
  return scope.state(updates[0].parameter.name(), {dtype, {}}, initializer);
}

Updates gradients(const Input& loss, const std::vector<Variable>& parameters) {
  const Values values = grad(loss, Values(parameters.begin(), parameters.end()));
  Updates updates;
  for (size_t i = 0; i < parameters.size(); ++i) updates.push_back({parameters[i], values[i]});
  return updates;
}

Value global_norm(const Updates& updates) {
  if (updates.empty()) throw error("global_norm", "there are no updates");
  Value squares = zeros(updates[0].value.graph(), {});
  for (const Update& update : updates) squares = squares + squared_norm(update.value);
  return sqrt(squares);
}

Effect apply(const Transform& optimizer, const Updates& gradients) {
  if (gradients.empty()) return {};
  const Scope scope = Scope(gradients[0].parameter.graph())["state"]["optimizer"];
  for (const auto& [parameter, update] : optimizer(scope, gradients))
    scope.assign(parameter, parameter + update);
  return scope.effect();
}

Transform chain(std::vector<Transform> transforms) {
  return [transforms = std::move(transforms)](const Scope& scope, Updates updates) {
    for (int i = 0; i < std::ssize(transforms); ++i) updates = transforms[i](scope[i], std::move(updates));
    return updates;
  };
}

Transform compose(std::vector<Transform> transforms) {
  return [transforms = std::move(transforms)](const Scope& scope, Updates updates) {
    for (const Transform& transform : transforms) updates = transform(scope, std::move(updates));
    return updates;
  };
}

Transform masked(Mask is_member, Transform transform) {
  return [is_member = std::move(is_member), transform = std::move(transform)](const Scope& scope,
                                                                              Updates updates) {
    Updates group;
    for (const Update& update : updates) {
      if (is_member(update.parameter)) group.push_back(update);
    }
    if (group.empty()) return updates;
    group = transform(scope, std::move(group));
    auto next = group.begin();
    for (Update& update : updates) {
      if (is_member(update.parameter)) update = *next++;
    }
    return updates;
  };
}

Transform scale(double factor) {
  return each([=](const Scope&, Variable, Value u) { return factor == 1 ? u : u * factor; });
}

Transform clip_by_global_norm(double limit) {
  if (!(limit > 0)) throw error("clip_by_global_norm", "the limit is {}, but must be above 0", limit);
  return [=](const Scope&, Updates updates) {
    const Value factor = limit / maximum(global_norm(updates), limit);
    for (Update& update : updates) update.value = update.value * factor;
    return updates;
  };
}

Transform clip_by_value(double limit) {
  return each([=](const Scope&, Variable, Value u) { return maximum(minimum(u, limit), -limit); });
}

Transform clip_by_tensor_norm(double limit) {
  return each(
      [=](const Scope&, Variable, Value u) { return u * (limit / maximum(sqrt(squared_norm(u)), limit)); });
}

Transform add_decayed_weights(double decay) {
  return each(
      [=](const Scope&, Variable parameter, Value u) { return decay == 0 ? u : u + decay * parameter; });
}

Transform trace(const Operand& decay, bool nesterov) {
  return each([=](const Scope& scope, Variable parameter, Value u) {
    if (decay.number == 0.0) return u;
    const Variable velocity = slot(scope["trace"], parameter);
    const Value next = u + decay * velocity;
    scope.assign(velocity, next);
    return nesterov ? u + decay * next : next;
  });
}

// Stores fast - slow, so the state starts at zero for any weights.
Transform lookahead(int64_t period) {
  return [=](const Scope& scope, Updates updates) {
    if (updates.empty()) return updates;
    const Variable count = shared_slot(scope["lookahead"]["count"], updates, i32, init::zeros());
    const Value synchronizes = equal(count + 1, static_cast<double>(period));
    scope.assign(count, where(synchronizes, 0, count + 1));
    for (auto& [parameter, u] : updates) {
      const Variable offset = slot(scope["lookahead"]["offset"], parameter);
      const Value next = offset + u;
      scope.assign(offset, where(synchronizes, 0, next));
      u = where(synchronizes, u - next / 2, u);
    }
    return updates;
  };
}

Transform scale_by_learning_rate(const Operand& rate) {
  const Operand descent = rate.number ? Operand(-*rate.number) : Operand(-rate.value);
  return each([=](const Scope&, Variable, Value u) { return u * descent; });
}

}  // namespace gradus::optim
