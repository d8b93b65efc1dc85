#include "train/learner.h"

namespace gradus {
namespace {

Tally tally(const Results& results, const Programs::Score& score, const Batch& batch) {
  return {results[score.loss].item(), results[score.correct].item(), batch.size()};
}

}  // namespace

Learner::Learner(Programs programs, std::shared_ptr<Backend> backend)
    : programs_(std::move(programs)), session_(programs_.graph, std::move(backend)) {
  const Programs& p = programs_;
  apply_feeds_ = {{p.learning_rate, learning_rate_}};
  step_fetches_ = {p.training.loss, p.training.correct, p.accumulate};
  evaluation_fetches_ = {p.evaluation.loss, p.evaluation.correct};
  if (!p.apply.assignments.empty()) apply_fetches_ = {p.apply};
  for (const Value figure : {p.gradient_norm, p.is_applied})
    (apply_fetches_.empty() ? step_fetches_ : apply_fetches_).emplace_back(figure);
}

void Learner::feed(const Batch& batch) {
  const Programs& p = programs_;
  batch_feeds_.assign({{p.images, batch.images},
                       {p.labels, batch.labels},
                       {p.keys, batch.keys},
                       {p.learning_rate, learning_rate_},
                       {p.example_weight, example_weight_},
                       {p.opens_update, opens_update_}});
}

StepResult Learner::train(const Batch& batch, const Position& position) {
  feed(batch);
  learning_rate_.values()[0] = static_cast<float>(position.learning_rate);
  example_weight_.values()[0] = 1 / static_cast<float>(position.update_examples);
  opens_update_.values()[0] = position.opens_update ? 1 : 0;
  const Results step = session_.run(batch_feeds_, step_fetches_);
  StepResult result{tally(step, programs_.training, batch)};
  if (!position.closes_update) return result;
  const Results update = apply_fetches_.empty() ? step : session_.run(apply_feeds_, apply_fetches_);
  result.dropped_update = update[programs_.is_applied].item() == 0;
  if (!result.dropped_update) result.gradient_norm = update[programs_.gradient_norm].item();
  return result;
}

Tally Learner::evaluate(const Batch& batch) {
  feed(batch);
  return tally(session_.run(batch_feeds_, evaluation_fetches_), programs_.evaluation, batch);
}

int64_t Learner::prepare(const Batch& batch) {
  feed(batch);
  session_.prepare(batch_feeds_, step_fetches_);
  return session_.prepare(apply_feeds_, apply_fetches_);
}

}  // namespace gradus
