#include "train/step/timeline.h"

#include <algorithm>
#include <ranges>

#include "base/shape.h"

namespace gradus {

Position Position::micro_batch(int64_t offset, int64_t most) const {
  Position part = *this;
  part.first += offset;
  part.offset_in_update += offset;
  part.count = std::min(most, count - offset);
  part.starts_update &= offset == 0;
  part.ends_update &= offset + most >= count;
  part.all_reduces &= offset + most >= count;
  return part;
}

int64_t evaluated_examples(const RunConfig& config, int64_t examples) {
  const auto steps = config.steps_per_eval;
  return steps < 0 ? examples : std::min(examples, steps * config.batch_size);
}

int64_t steps_per_norm_group(const RunConfig& config, bool has_batch_norm) {
  return has_batch_norm ? ceil_div(config.model.norm_group, config.batch_size) : 1;
}

Pass::Pass(const RunConfig& config, int64_t examples, int64_t together, bool normalizes)
    : batch_(config.batch_size),
      accumulation_(config.gradient_accumulation_steps),
      together_(together),
      examples_(examples) {
  if (config.data.drop_last) examples_ -= examples % (batch_ * accumulation_);
  if (examples_ == 0) {
    throw error(config.place("data.drop_last"),
                "leaves nothing: an update takes {} examples, and there are {}", batch_ * accumulation_,
                examples)
        .fix("lower batch_size or gradient_accumulation_steps, or set data.drop_last to false");
  }
  drops_lone_example_ = normalizes && examples_ > 1 && examples_ % config.model.norm_group == 1;
  if (drops_lone_example_) --examples_;
}

int64_t Pass::steps() const { return ceil_div(examples_, batch_); }
int64_t Pass::updates() const { return ceil_div(steps(), accumulation_); }

Position Pass::at(int64_t step) const {
  const int64_t begin = step / together_ * together_;
  const int64_t end = std::min(begin + together_, steps());
  const int64_t opening = begin - begin % accumulation_;
  return {.step = end - 1,
          .steps = end - begin,
          .first = begin * batch_,
          .count = std::min(end * batch_, examples_) - begin * batch_,
          .offset_in_update = (begin - opening) * batch_,
          .update = begin / accumulation_,
          .update_examples = std::min(batch_ * accumulation_, examples_ - opening * batch_),
          .starts_update = begin == opening,
          .ends_update = end == steps() || end == opening + accumulation_,
          .ends_pass = end == steps()};
}

Timeline::Timeline(const RunConfig& config, const std::vector<Phase>& phases, bool has_batch_norm) {
  for (const Phase& phase : phases) {
    const Pass pass(config, phase.split->size(), steps_per_norm_group(config, has_batch_norm),
                    has_batch_norm && phase.trains_model());
    timings_.push_back({pass, phase.first_epoch, phase.end_epoch});
  }
  steps_ = config.num_train_steps > 0 ? config.num_train_steps : first_step(config.num_epochs);
  epochs_ = epoch_of(steps_ - 1) + 1;
  // Every schedule spans the whole run. The weights' schedule ends at the last update, and the architecture's
  // with the last epoch.
  for (size_t i = 0; i < phases.size(); ++i) {
    const Pass& pass = timings_[i].pass;
    const int64_t last_steps =
        phases[i].trains_model() ? std::min(steps_ - first_step(epochs_ - 1), pass.steps()) : pass.steps();
    timings_[i].schedule = RunSchedule(phases[i].optimizer, phases[i].schedule, pass.updates(),
                                       (epochs_ - 1) * pass.updates() + pass.at(last_steps - 1).update + 1);
  }
  steps_ = at(steps_ - 1).step + 1;
}

int64_t Timeline::first_step(int64_t epoch, int64_t phase) const {
  int64_t steps = 0;
  for (int64_t i = 0; const PhaseTiming& timing : timings_) {
    const int64_t epochs_done = i++ < phase ? epoch + 1 : epoch;
    steps += (std::clamp(epochs_done, timing.first_epoch, timing.end_epoch) - timing.first_epoch) *
             timing.pass.steps();
  }
  return steps;
}

int64_t Timeline::epoch_of(int64_t step) const {
  const auto candidates = std::views::iota(int64_t{0}, step / pass().steps() + 1);
  return *std::ranges::partition_point(candidates,
                                       [&](int64_t epoch) { return first_step(epoch + 1) <= step; });
}

int64_t Timeline::passes_of(int64_t phase) const {
  const PhaseTiming& timing = timings_[phase];
  const int64_t begun = first_step(epochs_ - 1, phase) < steps_ ? epochs_ : epochs_ - 1;
  return std::clamp(begun, timing.first_epoch, timing.end_epoch) - timing.first_epoch;
}

int64_t Timeline::examples_of(int64_t phase) const {
  const Position last = at(steps_ - 1);
  const int64_t left_out = last.phase == phase ? pass(phase).examples() - last.first - last.count : 0;
  return passes_of(phase) * pass(phase).examples() - left_out;
}

int64_t Timeline::max_examples() const {
  int64_t most = 0;
  for (const PhaseTiming& timing : timings_) most = std::max(most, timing.pass.at(0).count);
  return most;
}

Position Timeline::at(int64_t step, int64_t lr_reductions) const {
  const int64_t epoch = epoch_of(step);
  int64_t phase = 0;
  while (first_step(epoch, phase + 1) <= step) ++phase;
  const PhaseTiming& timing = timings_[phase];
  const int64_t start = first_step(epoch, phase);
  Position at = timing.pass.at(step - start);
  at.step += start;
  at.epoch = epoch;
  at.phase = phase;
  at.run_fraction = static_cast<double>(epoch) / static_cast<double>(epochs_);
  at.starts_phase = at.first == 0 && epoch == timing.first_epoch;
  at.all_reduces = at.ends_update || at.step + 1 >= steps_;
  at.ends_epoch = at.step + 1 == first_step(epoch + 1);
  const int64_t update = epoch * timing.pass.updates() + at.update;
  at.learning_rate = timing.schedule.rate(update, lr_reductions);
  at.group_rates = timing.schedule.group_rates(update, lr_reductions);
  at.momentum = timing.schedule.momentum(update);
  return at;
}

}  // namespace gradus
