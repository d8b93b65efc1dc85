#include "train/step/learner.h"

#include <algorithm>

#include "runtime/backend.h"

namespace gradus {
namespace {

std::vector<Fetch> fetches_of(const Programs::Metrics& score) {
  std::vector<Fetch> fetches;
  for (const Value value : {score.loss, score.correct, score.top5, score.penalty, score.cost}) {
    if (value) fetches.emplace_back(value);
  }
  return fetches;
}

MetricSums tally(const Results& results, const Programs::Metrics& score, int64_t examples) {
  const auto for_each = [&](Value value) {
    return value ? results[value].item() * static_cast<double>(examples) : 0;
  };
  return {results[score.loss].item(), results[score.correct].item(), examples,
          results[score.top5].item(), for_each(score.penalty),       for_each(score.cost)};
}

}  // namespace

Learner::Learner(const Programs& programs, const std::vector<Phase>& phases, std::shared_ptr<Backend> backend,
                 bool accumulates)
    : programs_(programs),
      phases_(phases),
      is_async_(backend->is_async()),
      session_(programs.graph, std::move(backend)),
      evaluation_fetches_(fetches_of(programs.evaluation)) {
  apply_feeds_ = {{programs.learning_rate, learning_rate_},
                  {programs.group_rates, group_rates_},
                  {programs.momentum, momentum_}};
  if (programs.evaluation.logits) evaluation_fetches_.emplace_back(programs.evaluation.logits);
  choose_fetches(accumulates);
}

void Learner::choose_fetches(bool accumulates) {
  fetches_.clear();
  for (const Programs::Training& own : programs_.training) {
    Fetches phase{own, accumulates ? own.apply : own.fused, fetches_of(own.score)};
    if (accumulates) phase.step_fetches.emplace_back(own.accumulate);
    std::vector<Fetch>& last = accumulates ? phase.apply_fetches : phase.step_fetches;
    last.insert(last.end(), {phase.update.effect, phase.update.gradient_norm, phase.update.is_applied});
    if (phase.update.overflowed) last.emplace_back(phase.update.overflowed);
    fetches_.push_back(std::move(phase));
  }
}

Results Learner::run(Value images, const Batch& batch, const Position& at,
                     const std::vector<Fetch>& fetches) {
  const Programs& p = programs_;
  batch_feeds_.assign({{images, batch.images},
                       {p.targets, batch.targets},
                       {p.keys, batch.keys},
                       {p.present, batch.present},
                       {p.learning_rate, learning_rate_},
                       {p.group_rates, group_rates_},
                       {p.momentum, momentum_},
                       {p.run_fraction, run_fraction_},
                       {p.example_weight, example_weight_},
                       {p.starts_update, starts_update_},
                       {p.all_reduces, all_reduces_},
                       {p.shard->later_groups, later_groups_}});
  if (const auto& add_feeds = phases_[at.phase].add_feeds) add_feeds(at.epoch, at.update, batch_feeds_);
  Results results = session_.run(batch_feeds_, fetches);
  batch_feeds_.clear();  // The loader may free the batch.
  return results;
}

void Learner::move_to(const Position& at) {
  const auto set = [](const Tensor& scalar, auto value) { scalar.values()[0] = static_cast<float>(value); };
  set(learning_rate_, at.learning_rate);
  std::ranges::copy(at.group_rates, group_rates_.values().begin());
  set(momentum_, at.momentum);
  set(run_fraction_, at.run_fraction);
  set(example_weight_, at.count == 0 ? 0 : 1 / static_cast<float>(at.update_examples));
  set(starts_update_, at.starts_update);
  set(all_reduces_, at.all_reduces);
  const int64_t group = programs_.norm_group;
  set(later_groups_, ceil_div(at.update_examples, group) - ceil_div(at.offset_in_update + at.count, group));
}

void Learner::start(const Batch& batch, const Position& position) {
  move_to(position);
  const Fetches& phase = fetches_[position.phase];
  // Compiles `apply` first, so that an out-of-memory error comes before the accumulated gradients change.
  if (is_async_ && !phase.apply_fetches.empty()) session_.prepare(apply_feeds_, phase.apply_fetches);
  MicroBatch micro_batch{position.count > 0 ? &phase.training.score : nullptr,
                         position.ends_update ? &phase.update : nullptr, batch.size() - batch.bad_files,
                         run(phase.training.images, batch, position, phase.step_fetches)};
  try {
    if (position.ends_update)
      micro_batch.of_update =
          phase.apply_fetches.empty() ? micro_batch.of_step : session_.run(apply_feeds_, phase.apply_fetches);
  } catch (const DeviceMemoryError& lack) {  // The sums have changed.
    throw std::runtime_error(
        fmt::format("{}\n  fix: free some of it, and run the same command again", lack.what()));
  }
  if (!is_async_) micro_batch.wait();
  started_.push_back(std::move(micro_batch));
}

void Learner::MicroBatch::wait() {
  if (score != nullptr) result.tally = tally(of_step, *score, examples);
  if (update != nullptr) {
    result.skipped_update = of_update[update->is_applied].item() == 0;
    result.overflowed = update->overflowed && of_update[update->overflowed].item() > 0;
    if (!result.skipped_update) result.gradient_norm = of_update[update->gradient_norm].item();
  }
  *this = {.result = result};
}

StepResult Learner::finish(int batches) {
  StepResult result;
  for (MicroBatch& micro_batch : std::span(started_).first(batches)) {
    micro_batch.wait();
    micro_batch.result.tally += result.tally;
    result = micro_batch.result;
  }
  started_.erase(started_.begin(), started_.begin() + batches);
  return result;
}

Learner::Evaluated Learner::evaluate(const Batch& batch, const Position& position) {
  const Programs::Metrics& score = programs_.evaluation;
  const Results results = run(programs_.images, batch, position, evaluation_fetches_);
  return {tally(results, score, batch.size() - batch.bad_files),
          score.logits ? std::optional(results[score.logits]) : std::nullopt};
}

}  // namespace gradus
