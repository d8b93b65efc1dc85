#include <gmock/gmock.h>

#include "formats/onnx/translate.h"
#include "gradus/gradus.h"

namespace gradus {
namespace {

TEST(Onnx, AnOpWithoutACounterpartIsReportedByName) {
  const Graph graph;
  const Value images = graph.placeholder("image", {f32, {kBatch, 4, 4, 3}});
  EXPECT_THAT([&] { onnx::translate(images, batch_moments(images).mean, {}, {}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("uses the op group_sum")));
}

}  // namespace
}  // namespace gradus
