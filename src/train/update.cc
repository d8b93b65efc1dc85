#include "train/update.h"

#include "base/table.h"
#include "optim/catalog.h"
#include "optim/effects.h"

namespace gradus {
namespace {

optim::Transform optimizer_of(const Settings& settings, Value rate) {
  const auto number = [&](const char* key) { return settings.get<double>(std::string("optimizer.") + key); };
  const optim::Hyperparameters given{
      {number("momentum"), settings.get<bool>("optimizer.nesterov"), number("weight_decay")},
      {number("beta1"), number("beta2"), number("epsilon"), number("weight_decay")}};
  const std::optional<double> limit = settings.find<double>("optimizer.clip_norm");
  return optim::chain(
      {limit ? optim::clip_by_global_norm(*limit) : optim::chain({}),
       find_named(optim::kOptimizers, settings.get<std::string>("optimizer.name"))->make(rate, given)});
}

}  // namespace

Programs::Update update_from(Terms terms, const Settings& settings, const Programs& programs) {
  if (terms.mean_weight) {
    const Value scale = where(*terms.mean_weight, 1 / *terms.mean_weight, 0);
    for (auto& [parameter, gradient] : terms.gradients) gradient = gradient * scale;
  }
  const Value norm = optim::global_norm(terms.gradients);
  Value total = norm + terms.loss;  // Finite only if each of its terms is.
  for (const auto& [statistic, moved] : terms.statistics.assignments) {
    if (moved.dtype() == f32) total = total + sum(moved);
  }
  const Value is_applied = optim::is_finite(total);

  Effect update = terms.statistics;
  update += optim::apply(optimizer_of(settings, programs.learning_rate), terms.gradients);
  if (const std::optional<double> decay = settings.find<double>("ema.decay"))
    update += optim::moving_average(Scope(programs.graph)["state"]["ema"], programs.weights, update, *decay);
  return {optim::only_if(is_applied, update), norm, is_applied};
}

}  // namespace gradus
