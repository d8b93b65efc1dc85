#include "train/step/objective.h"
#include "train/step/task.h"

namespace gradus {
namespace {

/// Whether the examples of a batch may differ in weight.
bool is_weighted(const RunConfig& config, bool may_have_bad_files) {
  return may_have_bad_files || config.data.mixes() || !config.loss.class_weights.is_null();
}

}  // namespace

Value logits_of(const RunConfig& config, const Scope& scope, Value images) {
  return assemble(config, scope, images).logits;
}

Value l2_penalty_of(const RunConfig& config, const Assembly& model) {
  const auto given = config.loss.l2_penalty;
  const bool keeps_own = config.loss.l2_kernels == "model";
  Value penalty;
  for (const auto& [weight, own] : model.kernels) {
    const double rate = keeps_own ? own.value_or(given) : given;
    if (rate == 0) continue;
    const Value term = rate * sum(square(weight));
    penalty = penalty ? penalty + term : term;
  }
  return penalty;
}

Programs::Metrics score_of(const RunConfig& config, const Scope& scope, const Programs& batch, Value images,
                           const SearchTerms& masking) {
  const Assembly model = assemble(config, scope, images, batch.run_fraction, masking.masks);
  const Value logits = model.logits;
  Value penalty = l2_penalty_of(config, model);
  if (masking.penalty) penalty = penalty ? penalty + masking.penalty : masking.penalty;

  const Task task(config);
  const Value targets = batch.targets;
  const Value weights = task.weights(targets);
  const bool varies = is_weighted(config, batch.may_have_bad_files);
  const auto unweighted_sum = [&](Value weighted) {
    return sum(varies ? where(weights, weighted / weights, 0) : weighted);
  };
  Value losses = task.losses(logits, targets);
  if (penalty) losses = losses + weights * penalty;
  // The auxiliary head counts in the gradient, and not in the loss that is reported.
  const Value with_auxiliary =
      model.auxiliary_logits
          ? losses + config.model.auxiliary_weight * task.losses(model.auxiliary_logits, targets)
          : losses;
  return {.loss = unweighted_sum(losses),
          .correct = unweighted_sum(task.hits(logits, targets, 1)),
          .weighted_loss = sum(with_auxiliary),
          .weight = varies ? sum(weights) : Value(),
          .top5 = unweighted_sum(task.hits(logits, targets, 5)),
          .penalty = penalty,
          .cost = masking.cost,
          .logits = config.is_multi_label() ? logits : Value()};
}

}  // namespace gradus
