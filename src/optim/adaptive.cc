#include <cmath>

#include "base/error.h"
#include "ops/normalization.h"
#include "optim/transforms.h"

// The update rules that keep running means of the gradient or of its square.
namespace gradus::optim {
namespace {

/// The correction, where there is one, is v^ / v.
Value root(Value v, Epsilon epsilon, Value correction = {}) {
  const Value corrected = correction ? v * correction : v;
  if (epsilon.placement == Epsilon::Placement::under_root) return sqrt(corrected + epsilon.value);
  if (epsilon.placement == Epsilon::Placement::beside_uncorrected_root && correction)
    return sqrt(corrected) + epsilon.value * sqrt(correction);
  return sqrt(corrected) + epsilon.value;
}

/// Updates an exponential moving average with x, and returns the new value.
Value running_mean(const Scope& scope, Variable parameter, double decay, Value x) {
  const Variable mean = slot(scope, parameter);
  const Value next = decay * mean + (1 - decay) * x;
  scope.assign(mean, next);
  return next;
}

/// 1 / (1 - beta^t), by expm1: the plain form loses three digits for a beta of 0.999.
Value bias_correction(double beta, Value t) { return -1 / expm1(t * finite_log(beta)); }

/// The inputs of an Adam-style rule: the gradient u, and the moments m and v before bias correction.
struct AdamTerms {
  Variable parameter;
  Value u, m, v;
};
using AdamRule = std::function<Value(const AdamTerms&)>;

/// rule_at(scope, updates, t) gives the rule for update t, counted from 1.
template <class RuleAt>
Transform with_moments(Betas betas, RuleAt rule_at) {
  for (const double beta : {betas.first, betas.second}) {
    if (!(beta >= 0) || beta >= 1)
      throw error("adam", "a beta is {}, but must be at least 0 and below 1", beta);
  }
  return [=](const Scope& scope, Updates updates) {
    if (updates.empty()) return updates;
    const Variable count = shared_slot(scope["count"], updates, i32, init::zeros());
    scope.assign(count, count + 1);
    const AdamRule rule = rule_at(scope, updates, cast(count + 1, f32));
    for (auto& [parameter, u] : updates) {
      u = rule({parameter, u, running_mean(scope["mean"], parameter, betas.first, u),
                running_mean(scope["square"], parameter, betas.second, square(u))});
    }
    return updates;
  };
}

/// RAdam's limit - 2 t beta^t / (1 - beta^t), in a form without that difference of large numbers.
Value averaged_length(double beta, double limit, Value t) {
  const double rate = -finite_log(beta);
  const Value x = t * rate;
  const Value x2 = square(x);
  const Value series = x / 2 - x2 * (1.0 / 12 - x2 * (1.0 / 720 - x2 / 30240));
  const Value exact = 1 + x * exp(-x) / expm1(-x);  // 1 - x / (e^x - 1)
  return (limit - 2 / rate) + 2 / rate * where(less(x, 0.5), series, exact);
}

}  // namespace

Transform scale_by_adagrad(double initial, Epsilon epsilon) {
  return each([=](const Scope& scope, Variable parameter, Value u) {
    const Variable sum = scope["square"].state(parameter.name(), parameter.type(), init::constant(initial));
    const Value next = sum + square(u);
    scope.assign(sum, next);
    return u / root(next, epsilon);
  });
}

Transform scale_by_rms(double rho, Epsilon epsilon) {
  return each([=](const Scope& scope, Variable parameter, Value u) {
    return u / root(running_mean(scope["square"], parameter, rho, square(u)), epsilon);
  });
}

Transform scale_by_adadelta(double rho, double epsilon) {
  return each([=](const Scope& scope, Variable parameter, Value u) {
    const Value v = running_mean(scope["square"], parameter, rho, square(u));
    const Value delta = u * sqrt(slot(scope["delta"], parameter) + epsilon) / sqrt(v + epsilon);
    running_mean(scope["delta"], parameter, rho, square(delta));
    return delta;
  });
}

Transform scale_by_adam(double beta1, double beta2, double epsilon) {
  return scale_by_adam({beta1, beta2}, {epsilon}, false);
}

Transform scale_by_adam(Betas betas, Epsilon epsilon, bool amsgrad) {
  return with_moments(betas, [=](const Scope& scope, const Updates&, Value t) -> AdamRule {
    const Value first = bias_correction(betas.first, t);
    const Value second = bias_correction(betas.second, t);
    return [=](const AdamTerms& terms) {
      Value v = terms.v;
      if (amsgrad) {
        const Variable highest = slot(scope["highest"], terms.parameter);
        v = maximum(highest, v);
        scope.assign(highest, v);
      }
      return terms.m * first / root(v, epsilon, second);
    };
  });
}

Transform scale_by_nadam(Betas betas, Epsilon epsilon) {
  return with_moments(betas, [=](const Scope& scope, const Updates& updates, Value t) -> AdamRule {
    const auto momentum = [&](Value at) {
      return betas.first * (1 - exp(at * (0.004 * std::log(0.96))) / 2);
    };
    const Value now = momentum(t);
    const Value next = momentum(t + 1);
    const Variable product = shared_slot(scope["product"], updates, f32, init::ones());  // Of all momenta.
    scope.assign(product, product * now);
    const Value share_of_u = (1 - now) / (1 - product * now);
    const Value share_of_m = next / (1 - product * now * next);
    const Value second = bias_correction(betas.second, t);
    return [=](const AdamTerms& terms) {
      return (share_of_u * terms.u + share_of_m * terms.m) / root(terms.v, epsilon, second);
    };
  });
}

Transform scale_by_radam(Betas betas, Epsilon epsilon) {
  return with_moments(betas, [=](const Scope&, const Updates&, Value t) -> AdamRule {
    const double limit = 2 / (1 - betas.second) - 1;
    const Value p = averaged_length(betas.second, limit, t);
    const Value is_rectified = greater(p, 5);
    const Value rectification = sqrt((p - 4) * (p - 2) * limit / ((limit - 4) * (limit - 2) * p));
    const Value first = bias_correction(betas.first, t);
    const Value second = bias_correction(betas.second, t);
    return [=](const AdamTerms& terms) {
      return terms.m * first * where(is_rectified, rectification / root(terms.v, epsilon, second), 1);
    };
  });
}

}  // namespace gradus::optim
