#include "train/step/update.h"

#include <ranges>

#include "optim/effects.h"
#include "train/step/name_patterns.h"
#include "train/step/optimizer.h"
#include "train/step/schedule.h"

namespace gradus {

Terms Terms::mapped(const std::function<Value(const std::string& name, Value term)>& replacement) const {
  Terms terms = *this;
  for (auto& [parameter, gradient] : std::views::reverse(terms.gradients))
    gradient = replacement(parameter.name(), gradient);
  for (auto& [statistic, change] : terms.changes) change = replacement(statistic.name() + ".change", change);
  terms.loss = replacement("loss", loss);
  if (mean_weight) terms.mean_weight = replacement("mean_weight", *mean_weight);
  return terms;
}

Programs::Update update_from(Terms terms, const RunConfig& config, const Programs& programs,
                             const Phase& phase) {
  if (terms.mean_weight) {
    const Value scale = where(*terms.mean_weight, 1 / *terms.mean_weight, 0);
    for (auto& [parameter, gradient] : terms.gradients) gradient = gradient * scale;
  }
  const Value norm = optim::global_norm(terms.gradients);
  Effect update;
  for (const auto& [statistic, change] : terms.changes)
    update += assign(statistic, statistic + cast(change, statistic.dtype()));
  for (const auto& [state, next] : phase.extra_changes) update += assign(state, next(state));
  Value total = norm + terms.loss;  // Finite only if each of its terms is.
  for (const auto& [statistic, moved] : update.assignments) {
    if (moved.dtype() == f32) total = total + sum(moved);
  }
  const Value is_applied = optim::is_finite(total);

  const Value momentum = cycles_momentum(phase.optimizer, phase.schedule) ? programs.momentum : Value();
  for (const ParameterGroup& group : phase.optimizer.groups)
    expect_matches(group.parameters, programs.model.parameters(), config.place("optimizer.groups"));
  const optim::Transform optimizer =
      optimizer_of(phase.optimizer, {programs.learning_rate, momentum, programs.group_rates}, programs.model);
  std::vector<Variable> optimizer_state;
  const auto noting_state = [&](const Scope& scope, optim::Updates gradients) {
    gradients = optimizer(scope, std::move(gradients));
    optimizer_state = scope.states();
    return gradients;
  };
  update += optim::apply(noting_state, terms.gradients);
  if (const std::optional<double> decay = config.ema.decay; decay && phase.trains_model())
    update += optim::moving_average(Scope(programs.graph)["state"]["ema"], programs.weights, update, *decay);
  // Skips an update whose examples are all bad files, so that momentum and weight decay do not move the
  // weights.
  update = optim::only_if(terms.mean_weight ? where(is_applied, *terms.mean_weight, 0) : is_applied, update);
  if (!programs.loss_scale) return {update, norm, is_applied, optimizer_state};
  return {update += programs.loss_scale->after(is_applied), norm, is_applied, optimizer_state,
          (1 - is_applied) * optim::is_finite(terms.loss) * programs.loss_scale->can_fall()};
}

}  // namespace gradus
