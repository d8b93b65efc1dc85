#include "train/timeline.h"

#include <algorithm>

#include "base/shape.h"
#include "train/resizing.h"

namespace gradus {

Position Position::slice(int64_t offset, int64_t most) const {
  Position part = *this;
  part.first += offset;
  part.count = std::min(most, count - offset);
  part.opens_update &= offset == 0;
  part.closes_update &= offset + most >= count;
  return part;
}

int64_t evaluated_examples(const Settings& settings, int64_t examples) {
  const auto steps = settings.get<int64_t>("steps_per_eval");
  return steps < 0 ? examples : std::min(examples, steps * settings.get<int64_t>("batch_size"));
}

int64_t steps_together(const Settings& settings, bool has_batch_norm) {
  return has_batch_norm
             ? ceil_div(settings.get<int64_t>("model.norm_group"), settings.get<int64_t>("batch_size"))
             : 1;
}

Timeline::Timeline(const Settings& settings, int64_t examples, bool has_batch_norm)
    : batch_(settings.get<int64_t>("batch_size")),
      accumulation_(settings.get<int64_t>("gradient_accumulation_steps")),
      together_(steps_together(settings, has_batch_norm)),
      examples_(examples) {
  if (settings.get<bool>("data.drop_last")) examples_ -= examples % (batch_ * accumulation_);
  if (examples_ == 0) {
    throw error(settings.place("data.drop_last"),
                "leaves nothing: an update takes {} examples, and there are {}", batch_ * accumulation_,
                examples)
        .fix("lower batch_size or gradient_accumulation_steps, or set data.drop_last to false");
  }
  drops_lone_example_ =
      has_batch_norm && examples_ > 1 && examples_ % settings.get<int64_t>("model.norm_group") == 1;
  if (drops_lone_example_) --examples_;

  steps_ = settings.get<int64_t>("num_train_steps");
  if (steps_ <= 0) steps_ = settings.get<int64_t>("num_epochs") * steps_per_epoch();
  schedule_ = RunSchedule(settings, updates_per_epoch(), update_of(steps_ - 1) + 1);
  phases_ = phase_starts(settings, epochs());
  steps_ = at(steps_ - 1).step + 1;
}

int64_t Timeline::steps_per_epoch() const { return ceil_div(examples_, batch_); }
int64_t Timeline::epochs() const { return ceil_div(steps_, steps_per_epoch()); }
int64_t Timeline::updates_per_epoch() const { return ceil_div(steps_per_epoch(), accumulation_); }

int64_t Timeline::update_of(int64_t step) const {
  return step / steps_per_epoch() * updates_per_epoch() + step % steps_per_epoch() / accumulation_;
}

Position Timeline::at(int64_t step, int64_t cuts) const {
  const int64_t epoch = step / steps_per_epoch();
  const int64_t begin = step % steps_per_epoch() / together_ * together_;  // Both count steps in the epoch.
  const int64_t end = std::min(begin + together_, steps_per_epoch());
  const int64_t update = begin - begin % accumulation_;
  const int64_t phase = std::ranges::upper_bound(phases_, epoch) - phases_.begin() - 1;
  return {.step = epoch * steps_per_epoch() + end - 1,
          .steps = end - begin,
          .epoch = epoch,
          .first = begin * batch_,
          .count = std::min(end * batch_, examples_) - begin * batch_,
          .update_examples = std::min(batch_ * accumulation_, examples_ - update * batch_),
          .learning_rate = schedule_.rate(update_of(step), cuts),
          .momentum = schedule_.momentum(update_of(step)),
          .phase = phase,
          .epochs_done = static_cast<double>(epoch) / static_cast<double>(epochs()),
          .opens_phase = begin == 0 && epoch == phases_[phase],
          .opens_update = begin == update,
          .closes_update = end == steps_per_epoch() || end == update + accumulation_,
          .closes_epoch = end == steps_per_epoch()};
}

}  // namespace gradus
