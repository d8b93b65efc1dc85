#include "train/storage/format.h"

#include "support/support.h"
#include "train/storage/progress.h"

namespace gradus::test {
namespace {

TEST(Format1, OptimizerStateGetsTheNameOfWhatItHolds) {
  const std::map<std::string, std::string> renamed{
      {"1.1.trace.fc.weight", "trace.fc.weight"},
      {"1.2.trace.layer1.0.conv1.weight", "trace.layer1.0.conv1.weight"},
      {"1.0.count.conv1.weight", "count.conv1.weight"},
      {"3.way.fc.bias", "lookahead.offset.fc.bias"},
      {"3.count.conv1.weight", "lookahead.count.conv1.weight"},
      {"architecture.1.1.mean.architecture.conv1", "mean.architecture.conv1"}};
  for (const auto& [before, now] : renamed)
    EXPECT_EQ(tensor_name_from_format_1("state.optimizer." + before), "state.optimizer." + now);
  for (const char* other : {"layer1.1.conv1.weight", "state.ema.1.1.weight"})
    EXPECT_EQ(tensor_name_from_format_1(other), other);
}

TEST(Format1, TheMemoryPlanIsKept) {
  const std::string stored = R"({"cut":{"slice":16,"working_limit":99},"step":7,"threads":2})";
  EXPECT_EQ(Progress::from_text(progress_from_format_1(stored)).value_or(Progress()).step_plan,
            (StepPlan{16, 99}));
}

}  // namespace
}  // namespace gradus::test
