#include "train/step/objective.h"

namespace gradus {
namespace {

/// Whether the examples of a batch may differ in weight.
bool is_weighted(const RunConfig& config, bool may_lack_examples) {
  return may_lack_examples || config.data.mixes() || !config.loss.class_weights.is_null();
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

Programs::Score score_of(const RunConfig& config, const Scope& scope, const Programs& batch,
                         bool may_lack_examples, const Masking& masking) {
  const Assembly model = assemble(config, scope, batch.images, batch.epochs_done, masking.masks);
  const Value logits = model.logits;
  Value penalty = l2_penalty_of(config, model);
  if (masking.penalty) penalty = penalty ? penalty + masking.penalty : masking.penalty;
  Programs::Score score{.logits = logits, .penalty = penalty, .cost = masking.cost};
  const auto smoothing = config.loss.label_smoothing;
  const auto loss_of = [&](Value targets) {
    const Value loss = cross_entropy(logits, targets, smoothing);
    return penalty ? loss + penalty : loss;
  };
  // The auxiliary head counts in the gradient, and not in the loss that is reported.
  const auto auxiliary_loss_of = [&](Value targets) {
    return config.model.auxiliary_weight * cross_entropy(model.auxiliary_logits, targets, smoothing);
  };
  if (!is_weighted(config, may_lack_examples)) {
    score.loss = sum(loss_of(batch.labels));
    score.correct = sum(equal(argmax(logits), batch.labels));
    score.weighted_loss =
        model.auxiliary_logits ? score.loss + sum(auxiliary_loss_of(batch.labels)) : score.loss;
    return score;
  }
  const auto weighted = [&](const auto& figure_of) {
    const Value own = batch.label_weights * figure_of(batch.labels);
    return config.data.mixes() ? own + batch.partner_weights * figure_of(batch.partner_labels) : own;
  };
  const Value weight = batch.label_weights + batch.partner_weights;
  const auto each_once = [&](Value figures) { return sum(where(weight, figures / weight, 0)); };
  const Value losses = weighted(loss_of);
  const Value hits = weighted([&](Value targets) { return equal(argmax(logits), targets); });
  score.loss = each_once(losses);
  score.correct = each_once(hits);
  score.weighted_loss = sum(model.auxiliary_logits ? losses + weighted(auxiliary_loss_of) : losses);
  score.weight = sum(weight);
  return score;
}

}  // namespace gradus
