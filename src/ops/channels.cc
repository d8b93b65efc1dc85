#include "ops/channels.h"

#include "graph/op_call.h"
#include "ops/primitives.h"

namespace gradus {
namespace {

/// Zeros of so many channels, with those of x from `start` on, `step` apart.
Value placed(const Input& x, int64_t channels, int64_t start, int64_t step) {
  const OpCall call("pad_channels", x);
  call.expect_f32();
  call.expect_rank_from(0, 2);
  if (start < 0 || start + (x.dim(-1) - 1) * step >= channels)
    throw call.error("{} does not fit into {} channels", describe(x), channels);
  if (channels == x.dim(-1)) return x;
  SliceSpec spec{Shape(x.rank(), 0), Shape(x.rank(), 1)};
  spec.start.back() = start;
  spec.step.back() = x.dim(-1) == 1 ? 1 : step;
  Shape shape = x.shape();
  shape.back() = channels;
  return call.add(kUnslice, {f32, shape}, Attribute::of(spec));
}

Value plus(Value sum, Value part) {
  if (sum && sum.shape() != part.shape())
    throw error("concatenate", "{} and {} differ in size", describe(sum), describe(part));
  return sum ? sum + part : part;
}

}  // namespace

Value pad_to(Value x, const Shape& shape, const Shape& start) {
  if (shape == x.shape()) return x;
  return add_node(kUnslice, {x}, {f32, shape}, Attribute::of(SliceSpec{start, Shape(x.rank(), 1)}));
}

Value pad_channels(const Input& x, int64_t before, int64_t after) {
  return placed(x, before + x.dim(-1) + after, before, 1);
}

Value concatenate(const Values& parts) {
  int64_t channels = 0;
  for (const Value part : parts) channels += part.dim(-1);
  Value sum;
  int64_t start = 0;
  for (const Value part : parts) {
    sum = plus(sum, placed(part, channels, start, 1));
    start += part.dim(-1);
  }
  return sum;
}

Value interleave(const Values& parts, int64_t stride) {
  Value sum;
  for (int64_t a = 0; a < std::ssize(parts); ++a)
    sum = plus(sum, placed(parts[a], parts[a].dim(-1) * stride, a, stride));
  return sum;
}

Values deinterleave(const Input& x, int64_t stride) {
  Values parts;
  std::vector<Range> ranges(x.rank());
  for (int64_t a = 0; a < stride; ++a) {
    ranges.back() = {.start = a, .step = stride};
    parts.push_back(slice(x, ranges));
  }
  return parts;
}

}  // namespace gradus
