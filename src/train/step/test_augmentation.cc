#include "train/step/test_augmentation.h"

#include "ops/channels.h"
#include "train/step/objective.h"

namespace gradus {
namespace {

/// By one pixel along an axis, forward or back. The gap is filled by reflection.
Value shifted_along(Value x, int axis, bool forward) {
  const int64_t size = x.dim(axis);
  if (size < 2) return x;
  const auto moved = [&](int64_t first, int64_t count, int64_t to) {
    std::vector<Range> ranges(axis + 1);
    ranges[axis] = {first, first + count};
    Shape start(x.rank(), 0);
    start[axis] = to;
    return pad_to(slice(x, ranges), x.shape(), start);
  };
  return forward ? moved(0, size - 1, 1) + moved(1, 1, 0)
                 : moved(1, size - 1, 0) + moved(size - 2, 1, size - 1);
}

Value mirrored(Value images) { return slice(images, {{}, {}, {.step = -1}}); }

}  // namespace

Value answering_logits(const RunConfig& config, const Scope& scope, Value images, Value plain) {
  if (!config.data.augments_tests()) return plain;
  const Value unmoved = (plain + logits_of(config, scope, mirrored(images))) / 2;
  if (config.data.test_augmentation == "flip") return unmoved;
  Value mean = unmoved / 2;
  for (const bool forward : {true, false}) {
    const Value view = shifted_along(shifted_along(images, 1, forward), 2, forward);
    mean = mean + (logits_of(config, scope, view) + logits_of(config, scope, mirrored(view))) / 8;
  }
  return mean;
}

}  // namespace gradus
