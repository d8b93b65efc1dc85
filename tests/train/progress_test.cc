#include "train/storage/progress.h"

#include <gtest/gtest.h>

namespace gradus {
namespace {

TEST(Progress, AFieldThatIsMissingKeepsItsDefault) {
  const Progress progress =
      Progress::from_text(R"({"step": 3, "threads": 2, "best": {"loss": 1e99}})").value_or(Progress());
  EXPECT_EQ(progress.step, 3);
  EXPECT_EQ(progress.processes, 1);
  EXPECT_EQ(progress.best.loss, 1e99);
}

TEST(Progress, ACountMustBeAWholeNumber) {
  EXPECT_FALSE(Progress::from_text(R"({"step": 3.5, "threads": 2})"));
  EXPECT_FALSE(Progress::from_text(R"({"step": 3, "threads": 2, "best": {"epoch": 1e99}})"));
}

}  // namespace
}  // namespace gradus
