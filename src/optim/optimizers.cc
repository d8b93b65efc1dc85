#include <array>

#include "optim/catalog.h"

namespace gradus::optim {
namespace {

using Given = const Hyperparameters&;

Transform decay_of(Given given) { return masked(given.decays, add_decayed_weights(given.weight_decay)); }

/// L2 weight decay, added to the gradient as in torch.optim.Adam.
Transform coupled(Given given, const Transform& rule) {
  return compose({decay_of(given), rule, scale_by_learning_rate(given.rate)});
}

/// Decoupled weight decay, as in AdamW.
Transform decoupled(Given given, const Transform& rule) {
  return compose({rule, decay_of(given), scale_by_learning_rate(given.rate)});
}

Transform momentum_sgd(Given given) {
  const Transform momentum = trace(given.momentum, given.nesterov);
  if (!given.rate_in_momentum) return coupled(given, momentum);
  return compose({decay_of(given), scale_by_learning_rate(given.rate), momentum});
}

Transform adam_rule(Given given) { return scale_by_adam(given.betas, given.epsilon, given.amsgrad); }

Transform muon(Given given) {
  const Transform rule = compose(
      {trace(given.momentum, given.nesterov), orthogonalize(given.newton_schulz_steps, given.muon_scale)});
  return compose({masked(given.is_hidden_kernel,
                         compose({decoupled(given, rule), given.renormalizes ? renormalize() : compose({})})),
                  masked(std::not_fn(given.is_hidden_kernel), decoupled(given, adam_rule(given)))});
}

constexpr auto kOptimizers = std::to_array<NamedOptimizer>({
    {"sgd", "momentum nesterov rate_in_momentum", momentum_sgd},
    {"adam", "beta1 beta2 amsgrad epsilon epsilon_placement",
     [](Given given) { return coupled(given, adam_rule(given)); }},
    {"adamw", "beta1 beta2 amsgrad epsilon epsilon_placement",
     [](Given given) { return decoupled(given, adam_rule(given)); }},
    {"nadam", "beta1 beta2 epsilon epsilon_placement",
     [](Given given) { return coupled(given, scale_by_nadam(given.betas, given.epsilon)); }},
    {.name = "radam",
     .settings_used = "beta1 beta2 epsilon epsilon_placement",
     .make = [](Given given) { return coupled(given, scale_by_radam(given.betas, given.epsilon)); },
     .placement = Epsilon::Placement::beside_uncorrected_root},
    {.name = "adagrad",
     .settings_used = "initial_accumulator epsilon epsilon_placement",
     .make =
         [](Given given) {
           return coupled(given, scale_by_adagrad(given.initial_accumulator, given.epsilon));
         },
     .epsilon = 1e-10},
    {.name = "adadelta",
     .settings_used = "rho epsilon",
     .make = [](Given given) { return coupled(given, scale_by_adadelta(given.rho, given.epsilon.value)); },
     .epsilon = 1e-6,
     .rho = 0.9},
    {.name = "rmsprop",
     .settings_used = "rho epsilon epsilon_placement",
     .make = [](Given given) { return coupled(given, scale_by_rms(given.rho, given.epsilon)); },
     .rho = 0.99},
    {"muon",
     "momentum nesterov newton_schulz_steps muon_scale renormalize beta1 beta2 amsgrad epsilon "
     "epsilon_placement",
     muon},
});

}  // namespace

std::span<const NamedOptimizer> optimizers() { return kOptimizers; }

Transform sgd(const Operand& rate, const SgdOptions& options) {
  return coupled({.rate = rate, .weight_decay = options.weight_decay},
                 trace(options.momentum, options.nesterov));
}

Transform adam(const Operand& rate, const AdamOptions& options) {
  return coupled({.rate = rate, .weight_decay = options.weight_decay},
                 scale_by_adam(options.beta1, options.beta2, options.epsilon));
}

Transform adamw(const Operand& rate, const AdamOptions& options) {
  return decoupled({.rate = rate, .weight_decay = options.weight_decay},
                   scale_by_adam(options.beta1, options.beta2, options.epsilon));
}

}  // namespace gradus::optim
