#pragma once

#include "gradus/optim.h"

// The transforms of the trainer's optimizers, beyond the public ones. Each comment gives the result for an
// update u.
namespace gradus::optim {

/// Like chain, but the transforms share one scope. Their state is then named by what it holds, such as
/// `trace.fc.weight`, and not by a position that a new transform would shift. No two may use one name.
Transform compose(std::vector<Transform> transforms);
using Mask = std::function<bool(Variable parameter)>;
/// Applies the transform to one group of parameters, and passes the other updates on, as optax.masked does.
Transform masked(Mask is_member, Transform transform);
/// factor * u
Transform scale(double factor);

/// u, clamped to [-limit, limit]
Transform clip_by_value(double limit);
/// u * min(1, limit / the norm of u)
Transform clip_by_tensor_norm(double limit);
/// Lookahead (Zhang et al., 2019): every `period` updates, the parameter moves halfway back to its slow
/// weights. It must be the last transform.
Transform lookahead(int64_t period);

/// What keeps the root of a mean square v from zero. v^ is v with its bias corrected, where a rule does so.
struct Epsilon {
  enum class Placement : uint8_t {
    beside_root,              ///< root(v) = sqrt(v^) + epsilon
    beside_uncorrected_root,  ///< root(v) = (sqrt(v) + epsilon) * sqrt(v^ / v)
    under_root,               ///< root(v) = sqrt(v^ + epsilon)
  };
  double value = 1e-8;
  Placement placement = Placement::beside_root;
};

/// v = v + u^2, from `initial` on; u / root(v)
Transform scale_by_adagrad(double initial, Epsilon epsilon);
/// v = rho * v + (1 - rho) * u^2; u / root(v)
Transform scale_by_rms(double rho, Epsilon epsilon);
/// u * sqrt(s + epsilon) / sqrt(v + epsilon), where v is the running mean of u^2, and s that of the squared
/// results
Transform scale_by_adadelta(double rho, double epsilon);

/// The decays of m and v, the running means of u and u^2.
struct Betas {
  double first = 0.9;
  double second = 0.999;
};

/// m^ / root(v); with AMSGrad, of the highest v so far
Transform scale_by_adam(Betas betas, Epsilon epsilon, bool amsgrad);
/// Adam with Nesterov momentum, which warms up as in Dozat (2016).
Transform scale_by_nadam(Betas betas, Epsilon epsilon);
/// Rectified Adam (Liu et al., 2020): m^ while rho_t <= 5, and then Adam's update times the rectification
/// term.
Transform scale_by_radam(Betas betas, Epsilon epsilon);

enum class MuonScale : uint8_t {
  like_adamw,  ///< 0.2 sqrt(the matrix's longer side), which gives about the size of AdamW's updates
  original,    ///< sqrt(outputs / inputs), but at least 1
};
/// u as a matrix, with its singular values brought near to 1 by so many Newton-Schulz steps, and then scaled
Transform orthogonalize(int64_t steps, MuonScale scale);
/// u, plus what brings the parameter to the norm sqrt(outputs). It belongs after the learning rate.
Transform renormalize();

/// A transform that treats each update alone: function(scope, parameter, u).
template <class Function>
Transform each(const Function& function) {
  return [=](const Scope& scope, Updates updates) {
    for (Update& update : updates) update.value = function(scope, update.parameter, update.value);
    return updates;
  };
}

/// State with a parameter's shape, which starts at zero.
Variable slot(const Scope& scope, Variable parameter);
/// Scalar state for the whole parameter group. It is named after the first parameter, so that groups do not
/// collide.
Variable shared_slot(const Scope& scope, const Updates& updates, DType dtype, const Initializer& initializer);

}  // namespace gradus::optim
