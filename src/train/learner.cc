#include "train/learner.h"

namespace gradus {
namespace {

Tally tally(const Results& results, const Programs::Score& score, const Batch& batch) {
  return {results[score.loss].item(), results[score.correct].item(), batch.size() - batch.bad_files,
          results[score.top5].item()};
}

}  // namespace

Learner::Learner(const Programs& programs, std::shared_ptr<Backend> backend, bool in_pieces)
    : programs_(programs), session_(programs.graph, std::move(backend)) {
  const Programs& p = programs_;
  apply_feeds_ = {{p.learning_rate, learning_rate_}, {p.momentum, momentum_}};
  evaluation_fetches_ = {p.evaluation.loss, p.evaluation.correct, p.evaluation.top5};
  if (in_pieces) apply_fetches_ = {p.apply.effect, p.apply.gradient_norm, p.apply.is_applied};
  for (int64_t phase = 0; phase < p.phases(); ++phase) {
    const Programs& own = p.in_phase(phase);
    std::vector<Fetch> fetches{own.training.loss, own.training.correct, own.training.top5};
    if (in_pieces) {
      fetches.emplace_back(own.accumulate);
    } else {
      fetches.insert(fetches.end(), {own.whole.effect, own.whole.gradient_norm, own.whole.is_applied});
    }
    phases_.push_back({own, in_pieces ? p.apply : own.whole, std::move(fetches)});
  }
}

Results Learner::run(Value images, const Batch& batch, const std::vector<Fetch>& fetches) {
  const Programs& p = programs_;
  batch_feeds_.assign({{images, batch.images},
                       {p.labels, batch.labels},
                       {p.keys, batch.keys},
                       {p.label_weights, batch.weights},
                       {p.partner_labels, batch.partner_labels},
                       {p.partner_weights, batch.partner_weights},
                       {p.learning_rate, learning_rate_},
                       {p.momentum, momentum_},
                       {p.epochs_done, epochs_done_},
                       {p.example_weight, example_weight_},
                       {p.opens_update, opens_update_}});
  Results results = session_.run(batch_feeds_, fetches);
  batch_feeds_.clear();  // The loader may free the batch.
  return results;
}

StepResult Learner::train(const Batch& batch, const Position& position) {
  learning_rate_.values()[0] = static_cast<float>(position.learning_rate);
  momentum_.values()[0] = static_cast<float>(position.momentum);
  epochs_done_.values()[0] = static_cast<float>(position.epochs_done);
  example_weight_.values()[0] = 1 / static_cast<float>(position.update_examples);
  opens_update_.values()[0] = position.opens_update ? 1 : 0;
  const Phase& phase = phases_[position.phase];
  const Results step = run(phase.programs.images, batch, phase.step_fetches);
  StepResult result{tally(step, phase.programs.training, batch)};
  if (!position.closes_update) return result;
  const Results update = apply_fetches_.empty() ? step : session_.run(apply_feeds_, apply_fetches_);
  result.dropped_update = update[phase.update.is_applied].item() == 0;
  if (!result.dropped_update) result.gradient_norm = update[phase.update.gradient_norm].item();
  return result;
}

Tally Learner::evaluate(const Batch& batch) {
  return tally(run(programs_.images, batch, evaluation_fetches_), programs_.evaluation, batch);
}

}  // namespace gradus
