#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "gradus/nn.h"

/// Optimizers as chains of gradient transforms, with the equations of PyTorch and optax.
/// A rate or a momentum that changes during training is a placeholder, fed from a Schedule.
namespace gradus::optim {

/// First a parameter's gradient; at the end of a chain, what is added to the parameter.
struct Update {
  Variable parameter;
  Value value;
};
using Updates = std::vector<Update>;

/// Extends the graph. Its state is variables of the scope.
using Transform = std::function<Updates(const Scope& scope, Updates updates)>;

Updates gradients(const Input& loss, const std::vector<Variable>& parameters);
Value global_norm(const Updates& updates);
/// One step of an optimizer: the changes to the parameters and to the optimizer's state.
Effect apply(const Transform& optimizer, const Updates& gradients);

Transform chain(std::vector<Transform> transforms);
/// u * min(1, limit / the norm of all updates)
Transform clip_by_global_norm(double limit);
/// u + decay * parameter
Transform add_decayed_weights(double decay);
/// t = u + decay * t; gives t, or with Nesterov's rule u + decay * t
Transform trace(const Operand& decay, bool nesterov = false);
/// m / (sqrt(v) + epsilon), from the bias-corrected running means of u and u^2
Transform scale_by_adam(double beta1, double beta2, double epsilon);
/// -rate * u
Transform scale_by_learning_rate(const Operand& rate);

struct SgdOptions {
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
};

struct AdamOptions {
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
};

Transform sgd(const Operand& rate, const SgdOptions& options = {});
/// Adam adds the weight decay to the gradient; AdamW adds it to the update.
Transform adam(const Operand& rate, const AdamOptions& options = {});
Transform adamw(const Operand& rate, const AdamOptions& options = {});

/// The rate for an update, counted from 0.
using Schedule = std::function<double(int64_t update)>;

struct WarmupCosine {
  double peak = 0;
  int64_t warmup_updates = 0;
  int64_t total_updates = 1;
  double end = 0;
};

Schedule constant_schedule(double rate);
/// A line from 0 up to the peak, then half a cosine down to the end.
Schedule warmup_cosine_schedule(const WarmupCosine& options);

}  // namespace gradus::optim
