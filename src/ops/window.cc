#include "ops/window.h"

namespace gradus {

Shape Window::output_shape(const OpCall& call, Value x, int64_t channels) const {
  constexpr int64_t kLargest = 1 << 20;
  const auto expect_from = [&](std::string_view name, Size2d size, int64_t least) {
    if (std::min(size.height, size.width) < least || std::max(size.height, size.width) > kLargest) {
      throw call.error("the {} is {} x {}, but must be from {} to {}", name, size.height, size.width, least,
                       kLargest);
    }
  };
  expect_from("kernel", kernel, 1);
  expect_from("stride", stride, 1);
  expect_from("dilation", dilation, 1);
  expect_from("padding", padding.before, 0);
  expect_from("padding", padding.after, 0);

  const Size2d span{(kernel.height - 1) * dilation.height + 1, (kernel.width - 1) * dilation.width + 1};
  const int64_t rows = x.dim(1) + padding.before.height + padding.after.height - span.height;
  const int64_t columns = x.dim(2) + padding.before.width + padding.after.width - span.width;
  if (rows < 0 || columns < 0) {
    throw call.error("a window of {} x {} does not fit into {}", span.height, span.width, describe(x))
        .fix("use larger images, a smaller kernel or more padding");
  }
  return {x.dim(0), rows / stride.height + 1, columns / stride.width + 1, channels};
}

}  // namespace gradus
