#include "train/step/optimizer.h"

#include <algorithm>

#include "base/table.h"
#include "optim/catalog.h"
#include "optim/transforms.h"
#include "train/step/name_patterns.h"

namespace gradus {
namespace {

optim::Epsilon::Placement placement_named(const std::string& name) {
  using enum optim::Epsilon::Placement;
  if (name == "under_root") return under_root;
  return name == "beside_root" ? beside_root : beside_uncorrected_root;
}

optim::Transform named_optimizer(const OptimizerConfig& config, Value rate, Value momentum,
                                 const Scope& model) {
  const optim::Mask is_kernel = [kernels = parameters_with(Role::kernel, model)](Variable parameter) {
    return std::ranges::any_of(kernels, [&](Variable kernel) { return kernel.is(parameter); });
  };
  const optim::NamedOptimizer& named = *find_named(optim::optimizers(), config.name);
  return named.make(
      {.rate = rate,
       .momentum = momentum ? Operand(momentum) : Operand(config.momentum),
       .nesterov = config.nesterov,
       .rate_in_momentum = config.rate_in_momentum,
       .betas = {config.beta1, config.beta2},
       .amsgrad = config.amsgrad,
       .rho = config.rho.value_or(named.rho.value_or(0)),
       .initial_accumulator = config.initial_accumulator,
       .epsilon = {config.epsilon,
                   config.epsilon_placement ? placement_named(*config.epsilon_placement) : named.placement},
       .weight_decay = config.weight_decay,
       .decays = [=,
                  all = config.decayed == "all"](Variable parameter) { return all || is_kernel(parameter); },
       .is_hidden_kernel =
           [=](Variable parameter) {
             return is_kernel(parameter) && !ScopeTree::of(model).head.has(parameter);
           },
       .newton_schulz_steps = config.newton_schulz_steps,
       .muon_scale =
           config.muon_scale == "original" ? optim::MuonScale::original : optim::MuonScale::like_adamw,
       .renormalizes = config.renormalize});
}

/// A parameter belongs to the first group that names it, and else to the run's own optimizer.
optim::Transform by_groups(const OptimizerConfig& config, const Rates& rates, const Scope& model) {
  const auto members_of = [&groups = config.groups](int64_t group) -> optim::Mask {
    return [groups, group](Variable parameter) {
      const auto names_it = [&](const ParameterGroup& one) {
        return matches_any(one.parameters, parameter.name());
      };
      return std::ranges::find_if(groups, names_it) - groups.begin() == group;
    };
  };
  std::vector all{optim::masked(members_of(std::ssize(config.groups)),
                                named_optimizer(config, rates.rate, rates.momentum, model))};
  for (int64_t i = 0; i < std::ssize(config.groups); ++i) {
    const Value rate = reshape(slice(rates.of_groups, {{i, i + 1}}), {});
    all.push_back(optim::masked(members_of(i), named_optimizer(config.groups[i].optimizer, rate, {}, model)));
  }
  return optim::compose(all);
}

}  // namespace

optim::Transform optimizer_of(const OptimizerConfig& config, const Rates& rates, const Scope& model) {
  const auto if_set = [](const auto& value, auto make) { return value ? make(*value) : optim::compose({}); };
  const auto in_head = [model](Variable parameter) { return ScopeTree::of(model).head.has(parameter); };
  return optim::compose({if_set(config.clip_value, optim::clip_by_value),
                         if_set(config.clip_tensor_norm, optim::clip_by_tensor_norm),
                         if_set(config.clip_norm, optim::clip_by_global_norm),
                         by_groups(config, rates, model),
                         optim::masked(in_head, optim::scale(config.classifier_factor)),
                         if_set(config.lookahead_period, optim::lookahead)});
}

}  // namespace gradus
