#include "train/step/timeline.h"

#include <algorithm>
#include <cmath>

#include "base/shape.h"
#include "train/step/resizing.h"

namespace gradus {
namespace {

/// Far below it, alpha / temperature would not be finite.
constexpr double kLeastTemperature = 1e-6;

}  // namespace

Position Position::slice(int64_t offset, int64_t most) const {
  Position part = *this;
  part.first += offset;
  part.in_update += offset;
  part.count = std::min(most, count - offset);
  part.opens_update &= offset == 0;
  part.closes_update &= offset + most >= count;
  part.joins_sums &= offset + most >= count;
  return part;
}

int64_t evaluated_examples(const RunConfig& config, int64_t examples) {
  const auto steps = config.steps_per_eval;
  return steps < 0 ? examples : std::min(examples, steps * config.batch_size);
}

int64_t steps_together(const RunConfig& config, bool has_batch_norm) {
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
          .in_update = (begin - opening) * batch_,
          .update = begin / accumulation_,
          .update_examples = std::min(batch_ * accumulation_, examples_ - opening * batch_),
          .opens_update = begin == opening,
          .closes_update = end == steps() || end == opening + accumulation_,
          .closes_pass = end == steps()};
}

Timeline::Timeline(const RunConfig& config, const Dataset& data, bool has_batch_norm)
    : weights_(config, data.train.size(), steps_together(config, has_batch_norm), has_batch_norm),
      warmup_epochs_(config.search.warmup_epochs),
      temperature_(config.search.temperature),
      temperature_decay_(config.search.temperature_decay),
      steps_(config.num_train_steps) {
  if (config.search.enabled)
    architecture_ = Pass(config, data.architecture.size(), steps_together(config, has_batch_norm), false);
  if (steps_ <= 0) steps_ = first_step(config.num_epochs);
  epochs_ = epoch_of(steps_ - 1) + 1;
  const Position last = weights_.at(std::min(steps_ - first_step(epochs_ - 1), weights_.steps()) - 1);
  schedule_ = RunSchedule(config.optimizer, config.schedule, weights_.updates(),
                          (epochs_ - 1) * weights_.updates() + last.update + 1);
  if (config.search.enabled)
    architecture_schedule_ = RunSchedule(config.search.optimizer, config.search.schedule, 1, epochs_);
  phases_ = phase_starts(config, epochs_);
  steps_ = at(steps_ - 1).step + 1;
}

int64_t Timeline::first_step(int64_t epoch) const {
  return epoch * weights_.steps() + std::max<int64_t>(epoch - warmup_epochs_, 0) * architecture_.steps();
}

int64_t Timeline::epoch_of(int64_t step) const {
  const int64_t after_warmup = step - first_step(warmup_epochs_);
  return after_warmup < 0 ? step / weights_.steps()
                          : warmup_epochs_ + after_warmup / (weights_.steps() + architecture_.steps());
}

int64_t Timeline::most_examples() const { return std::max(weights_.at(0).count, architecture_.at(0).count); }

bool Timeline::trains_architecture() const {
  return architecture_.steps() > 0 && steps_ > first_step(warmup_epochs_) + weights_.steps();
}

Position Timeline::at(int64_t step, int64_t cuts) const {
  const int64_t epoch = epoch_of(step);
  const bool trains_architecture = step - first_step(epoch) >= weights_.steps();
  const int64_t start = first_step(epoch) + (trains_architecture ? weights_.steps() : 0);
  Position at = (trains_architecture ? architecture_ : weights_).at(step - start);
  at.step += start;
  at.epoch = epoch;
  at.joins_sums = at.closes_update || at.step + 1 >= steps_;
  at.epochs_done = static_cast<double>(epoch) / static_cast<double>(epochs_);
  at.closes_epoch = at.step + 1 == first_step(epoch + 1);
  at.trains_architecture = trains_architecture;
  // The temperature falls between an epoch's two passes.
  const int64_t falls = trains_architecture ? epoch : std::max<int64_t>(epoch - 1, 0);
  at.temperature = std::max(temperature_ * std::pow(temperature_decay_, falls), kLeastTemperature);
  if (trains_architecture) {
    at.phase = std::ssize(phases_);
    at.learning_rate = architecture_schedule_.rate(epoch, 0);
    return at;
  }
  at.phase = std::ranges::upper_bound(phases_, epoch) - phases_.begin() - 1;
  at.opens_phase = at.first == 0 && epoch == phases_[at.phase];
  at.learning_rate = schedule_.rate(epoch * weights_.updates() + at.update, cuts);
  at.momentum = schedule_.momentum(epoch * weights_.updates() + at.update);
  return at;
}

}  // namespace gradus
