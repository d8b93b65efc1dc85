#include "base/error.h"
#include "gradus/optim.h"
#include "ops/normalization.h"

namespace gradus::optim {
namespace {

/// A transform that treats each update alone.
template <class Function>
Transform each(Function function) {
  return [=](const Scope& scope, Updates updates) {
    for (Update& update : updates) update.value = function(scope, update.parameter, update.value);
    return updates;
  };
}

/// State with a parameter's shape, which starts at zero.
Variable slot(const Scope& scope, Variable parameter) {
  return scope.state(parameter.name(), parameter.type(), init::zeros());
}

}  // namespace

Updates gradients(const Input& loss, const std::vector<Variable>& parameters) {
  const Values values = grad(loss, Values(parameters.begin(), parameters.end()));
  Updates updates;
  for (size_t i = 0; i < parameters.size(); ++i) updates.push_back({parameters[i], values[i]});
  return updates;
}

Value global_norm(const Updates& updates) {
  if (updates.empty()) throw error("global_norm", "there are no updates");
  Value squares = zeros(updates[0].value.graph(), {});
  // Read flat, so that the sum shares no loop with the optimizer, which may have to wait for its result.
  for (const Update& update : updates) squares = squares + sum(square(reshape(update.value, {-1})));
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

Transform clip_by_global_norm(double limit) {
  if (!(limit > 0)) throw error("clip_by_global_norm", "the limit is {}, but must be above 0", limit);
  return [=](const Scope&, Updates updates) {
    const Value factor = limit / maximum(global_norm(updates), limit);
    for (Update& update : updates) update.value = update.value * factor;
    return updates;
  };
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

Transform scale_by_adam(double beta1, double beta2, double epsilon) {
  for (const double beta : {beta1, beta2}) {
    if (!(beta >= 0) || beta >= 1)
      throw error("adam", "a beta is {}, but must be at least 0 and below 1", beta);
  }
  return [=](const Scope& scope, Updates updates) {
    if (updates.empty()) return updates;
    // Named after a parameter, since a graph may hold one optimizer for each group of them.
    const Variable count = scope["count"].state(updates[0].parameter.name(), {i32, {}}, init::zeros());
    scope.assign(count, count + 1);
    // 1 / (1 - beta^t), by expm1: the plain form loses three digits for a beta of 0.999.
    const auto correction = [&](double beta) { return -1 / expm1(cast(count + 1, f32) * finite_log(beta)); };
    const Value mean_correction = correction(beta1);
    const Value square_correction = correction(beta2);
    for (auto& [parameter, u] : updates) {
      const Variable old_mean = slot(scope["mean"], parameter);
      const Variable old_square = slot(scope["square"], parameter);
      const Value m = beta1 * old_mean + (1 - beta1) * u;
      const Value v = beta2 * old_square + (1 - beta2) * square(u);
      scope.assign(old_mean, m);
      scope.assign(old_square, v);
      u = m * mean_correction / (sqrt(v * square_correction) + epsilon);
    }
    return updates;
  };
}

Transform scale_by_learning_rate(const Operand& rate) {
  const Operand descent = rate.number ? Operand(-*rate.number) : Operand(-rate.value);
  return each([=](const Scope&, Variable, Value u) { return u * descent; });
}

}  // namespace gradus::optim
