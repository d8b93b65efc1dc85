#include <rapidcheck.h>

#include "settings/reader.h"
#include "support/support.h"
#include "train/resolve/resolve.h"
#include "train/run/experiment.h"

namespace gradus::test {
namespace {

Settings settings_from(const std::string& yaml) {
  SettingsReader reader;
  reader.read_text(yaml, "the test");
  return reader.finish();
}

TEST(Sharding, SharesFollowEachOtherAndHoldWholeGroupsOrAPartOfOne) {
  EXPECT_TRUE(rc::check([] {
    const int ranks = *rc::gen::inRange(1, 12);
    const int64_t group = *rc::gen::inRange(1, 9);
    const int64_t groups = *rc::gen::inRange(1, 14);
    const int64_t count = *rc::gen::inRange<int64_t>(1, group * groups + 1);
    const Sharding sharding(RunConfig(settings_from(fmt::format(
                                "{{batch_size: {}, model: {{norm_group: {}}}}}", group * groups, group))),
                            true, ranks);
    int64_t next = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      const Position share = sharding.shard({.count = count}, rank);
      const int64_t end = share.first + share.count;
      RC_ASSERT(share.first == next);
      if (groups >= ranks) RC_ASSERT(end % group == 0 || end == count);
      if (groups < ranks && share.count > 0) RC_ASSERT(share.first / group == (end - 1) / group);
      next = end;
    }
    RC_ASSERT(next == count);
  }));
}

/// Rank 0 of two, beside a twin. It notes each exchange of an update.
class Twins : public Communicator {
 public:
  int size() const override { return 2; }
  std::vector<std::string> gather(const std::string& own) override { return {own, own}; }
  std::shared_ptr<Communicator> split(int /*team*/) override {
    return shares_groups ? team = std::make_shared<Twins>() : std::make_shared<Communicator>();
  }
  using Communicator::sum;
  void sum(std::span<float> /*values*/) override { ++waited_for; }
  void start_sum(std::span<float> values) override {
    floats += std::ssize(values);
    calls.push_back(std::ssize(values));
    if (team) statistics_before.push_back(team->waited_for);
  }
  void finish_sums() override { calls.push_back(0); }

  std::vector<int64_t> calls;  // The size of each sum that starts, and 0 for each wait.
  bool shares_groups = false;
  std::shared_ptr<Twins> team;
  int64_t waited_for = 0;
  int64_t floats = 0;
  std::vector<int64_t> statistics_before;
};

/// Runs the first update, and returns the number of values in its weights.
int64_t run_update(const std::shared_ptr<Twins>& twins, const std::string& more,
                   const std::string& model = "resnet20", int64_t batch = 8, int64_t side = 8) {
  const Resolved resolved = resolve_dry_run(settings_from(
      fmt::format("model.name: {}\nmodel.input_size: {}\nbatch_size: {}\n{}", model, side, batch, more)));
  Experiment run(resolved.config, resolved.data, Ranks(twins));
  for (int64_t step = 0; step < run.config.gradient_accumulation_steps; ++step) {
    run.train(run.timeline.at(step), [&](const Position& at) -> const Batch& {
      return run.train_loader.load(0, at.first, at.count);
    });
  }
  int64_t values = 0;
  for (const Variable weight : run.programs.weights) values += element_count(weight.shape());
  return values;
}

TEST(Traffic, AnUpdateSendsEachWeightsTermAndTheLossOnceAndWholeGroupsSendNothing) {
  for (const char* steps : {"1", "3"}) {
    const auto twins = std::make_shared<Twins>();
    const int64_t values =
        run_update(twins, fmt::format("model.norm_group: 4\ngradient_accumulation_steps: {}", steps));
    EXPECT_EQ(twins->floats, values + 1);
    EXPECT_EQ(twins->waited_for, 0);
  }
}

TEST(Traffic, WhatARankSendsDoesNotDependOnItsShare) {
  for (const char* model : {"mnist_cnn", "resnet20"}) {
    std::vector<int64_t> first;
    for (const int64_t share : {1, 2, 3, 8}) {
      const auto twins = std::make_shared<Twins>();
      run_update(twins, "threads: 1\nloss.l2_penalty: 0.1", model, 2 * share, 32);
      EXPECT_TRUE(std::ranges::is_partitioned(twins->calls, [](int64_t size) { return size > 0; }));
      if (first.empty()) first = twins->calls;
      EXPECT_EQ(twins->calls, first) << model << " with " << share;
    }
  }
}

TEST(Traffic, GradientsLeaveWhileTheBackwardPassGoesOn) {
  constexpr int64_t kNorms = 21;
  for (const int64_t steps : {1, 2}) {
    const auto twins = std::make_shared<Twins>();
    twins->shares_groups = true;
    run_update(twins, fmt::format("gradient_accumulation_steps: {}", steps));
    // Each batch norm makes two exchanges on the way forward, and two on the way back. One more counts the
    // examples.
    EXPECT_EQ(twins->team->waited_for, steps * (4 * kNorms + 1));
    EXPECT_LE(twins->statistics_before.front(), steps * (4 * kNorms + 1) - 2 * kNorms + 2);
    EXPECT_GE(std::set(twins->statistics_before.begin(), twins->statistics_before.end()).size(), kNorms - 3);
  }
}

}  // namespace
}  // namespace gradus::test
