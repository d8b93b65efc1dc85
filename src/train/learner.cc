#include "train/learner.h"

namespace gradus {
namespace {

Tally tally(const Results& results, const Programs::Score& score, const Batch& batch) {
  return {results[score.loss].item(), results[score.correct].item(), batch.size() - batch.bad_files};
}

}  // namespace

Learner::Learner(const Programs& programs, std::shared_ptr<Backend> backend, bool in_pieces)
    : programs_(programs),
      update_(in_pieces ? programs.apply : programs.whole),
      session_(programs.graph, std::move(backend)) {
  const Programs& p = programs_;
  apply_feeds_ = {{p.learning_rate, learning_rate_}};
  step_fetches_ = {p.training.loss, p.training.correct};
  evaluation_fetches_ = {p.evaluation.loss, p.evaluation.correct};
  if (in_pieces) step_fetches_.emplace_back(p.accumulate);
  std::vector<Fetch>& last = in_pieces ? apply_fetches_ : step_fetches_;
  last.insert(last.end(), {update_.effect, update_.gradient_norm, update_.is_applied});
}

Results Learner::run(const Batch& batch, const std::vector<Fetch>& fetches) {
  const Programs& p = programs_;
  batch_feeds_.assign({{p.images, batch.images},
                       {p.labels, batch.labels},
                       {p.keys, batch.keys},
                       {p.label_weights, batch.weights},
                       {p.partner_labels, batch.partner_labels},
                       {p.partner_weights, batch.partner_weights},
                       {p.learning_rate, learning_rate_},
                       {p.epochs_done, epochs_done_},
                       {p.example_weight, example_weight_},
                       {p.opens_update, opens_update_}});
  Results results = session_.run(batch_feeds_, fetches);
  batch_feeds_.clear();  // The loader may free the batch.
  return results;
}

StepResult Learner::train(const Batch& batch, const Position& position) {
  learning_rate_.values()[0] = static_cast<float>(position.learning_rate);
  epochs_done_.values()[0] = static_cast<float>(position.epochs_done);
  example_weight_.values()[0] = 1 / static_cast<float>(position.update_examples);
  opens_update_.values()[0] = position.opens_update ? 1 : 0;
  const Results step = run(batch, step_fetches_);
  StepResult result{tally(step, programs_.training, batch)};
  if (!position.closes_update) return result;
  const Results update = apply_fetches_.empty() ? step : session_.run(apply_feeds_, apply_fetches_);
  result.dropped_update = update[update_.is_applied].item() == 0;
  if (!result.dropped_update) result.gradient_norm = update[update_.gradient_norm].item();
  return result;
}

Tally Learner::evaluate(const Batch& batch) {
  return tally(run(batch, evaluation_fetches_), programs_.evaluation, batch);
}

}  // namespace gradus
