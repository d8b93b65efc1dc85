#include "train/timeline.h"

#include <cmath>

#include "base/shape.h"
#include "base/table.h"
#include "optim/catalog.h"

namespace gradus {

Timeline::Timeline(const Settings& settings, int64_t examples, bool has_batch_norm)
    : batch_(settings.get<int64_t>("batch_size")),
      accumulation_(settings.get<int64_t>("gradient_accumulation_steps")),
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
  const double warmup =
      settings.get<double>("schedule.warmup_epochs") * static_cast<double>(updates_per_epoch());
  schedule_ = find_named(optim::kSchedules, settings.get<std::string>("schedule.name"))
                  ->make({.peak = settings.get<double>("optimizer.learning_rate"),
                          .warmup_updates = std::llround(warmup),
                          .total_updates = update_of(steps_ - 1) + 1,
                          .end = settings.get<double>("schedule.final_learning_rate")});
}

int64_t Timeline::steps_per_epoch() const { return ceil_div(examples_, batch_); }
int64_t Timeline::updates_per_epoch() const { return ceil_div(steps_per_epoch(), accumulation_); }

int64_t Timeline::update_of(int64_t step) const {
  return step / steps_per_epoch() * updates_per_epoch() + step % steps_per_epoch() / accumulation_;
}

Position Timeline::at(int64_t step) const {
  const int64_t in_epoch = step % steps_per_epoch();
  const int64_t in_update = in_epoch % accumulation_;
  const bool closes_epoch = in_epoch == steps_per_epoch() - 1;
  return {.step = step,
          .epoch = step / steps_per_epoch(),
          .first = in_epoch * batch_,
          .count = std::min(batch_, examples_ - in_epoch * batch_),
          .update_examples = std::min(batch_ * accumulation_, examples_ - (in_epoch - in_update) * batch_),
          .learning_rate = schedule_(update_of(step)),
          .opens_update = in_update == 0,
          .closes_update = closes_epoch || in_update == accumulation_ - 1,
          .closes_epoch = closes_epoch};
}

}  // namespace gradus
