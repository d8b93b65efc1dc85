#include "train/step/optimizer.h"

#include "base/table.h"
#include "optim/catalog.h"
#include "optim/transforms.h"

namespace gradus {
namespace {

optim::Epsilon::Placement placement_named(const std::string& name) {
  using enum optim::Epsilon::Placement;
  if (name == "under_root") return under_root;
  return name == "beside_root" ? beside_root : beside_uncorrected_root;
}

}  // namespace

optim::Transform optimizer_of(const OptimizerConfig& config, Value rate, Value momentum, const Head& head) {
  const optim::NamedOptimizer& named = *find_named(optim::optimizers(), config.name);
  const optim::Hyperparameters given{
      .rate = rate,
      .momentum = momentum ? Operand(momentum) : Operand(config.momentum),
      .nesterov = config.nesterov,
      .rate_in_momentum = config.rate_in_momentum,
      .betas = {config.beta1, config.beta2},
      .amsgrad = config.amsgrad,
      .rho = config.rho.value_or(named.rho.value_or(0)),
      .initial_accumulator = config.initial_accumulator,
      .epsilon = {config.epsilon,
                  config.epsilon_placement ? placement_named(*config.epsilon_placement) : named.placement},
      .weight_decay = config.weight_decay};
  const auto if_set = [](const auto& value, auto make) { return value ? make(*value) : optim::compose({}); };
  const auto in_head = [head](Variable parameter) { return head.has(parameter); };
  return optim::compose({if_set(config.clip_value, optim::clip_by_value),
                         if_set(config.clip_tensor_norm, optim::clip_by_tensor_norm),
                         if_set(config.clip_norm, optim::clip_by_global_norm), named.make(given),
                         optim::masked(in_head, optim::scale(config.classifier_factor)),
                         if_set(config.lookahead_period, optim::lookahead)});
}

}  // namespace gradus
