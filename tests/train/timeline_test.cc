#include "train/step/timeline.h"

#include <random>

#include "support/support.h"

namespace gradus::test {
namespace {

TEST(Timeline, EachEpochHasOnePassForEachActivePhaseInOrder) {
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  const auto draw = [&](int64_t least, int64_t most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  for (int trial = 0; trial < 200; ++trial) {
    RunConfig config{Settings()};
    config.batch_size = draw(1, 7);
    config.gradient_accumulation_steps = draw(1, 3);
    config.num_train_steps = draw(1, 60);
    config.optimizer.learning_rate = 0.1;
    config.schedule.name = "constant";
    Split main;
    Split other;
    main.labels.resize(draw(1, 20));
    other.labels.resize(draw(1, 20));
    std::vector phases(3, Phase{&main, {}, config.optimizer, config.schedule});
    phases[0].end_epoch = phases[1].first_epoch = draw(0, 3);
    phases[2].split = &other;
    phases[2].first_epoch = draw(0, 3);
    const Timeline timeline(config, phases, false);

    std::array<int64_t, 3> examples{};
    std::array<int64_t, 3> passes{};
    for (int64_t step = 0, epoch = 0; step < timeline.steps(); ++epoch) {
      for (int64_t phase = 0; phase < 3; ++phase) {
        if (epoch < phases[phase].first_epoch || epoch >= phases[phase].end_epoch) continue;
        for (int64_t first = 0; first < phases[phase].split->size() && step < timeline.steps();
             first += config.batch_size) {
          const Position at = timeline.at(step++);
          ASSERT_EQ(std::tie(at.epoch, at.phase, at.first), std::tie(epoch, phase, first))
              << "trial " << trial;
          EXPECT_EQ(at.starts_phase, first == 0 && epoch == phases[phase].first_epoch);
          examples[phase] += at.count;
          passes[phase] += first == 0 ? 1 : 0;
        }
      }
    }
    for (int64_t phase = 0; phase < 3; ++phase) {
      EXPECT_EQ(timeline.examples_of(phase), examples[phase]);
      EXPECT_EQ(timeline.passes_of(phase), passes[phase]);
    }
  }
}

}  // namespace
}  // namespace gradus::test
