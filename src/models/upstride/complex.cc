#include "graph/variance_scaling.h"
#include "models/stages.h"
#include "models/upstride/shared.h"
#include "ops/channels.h"

// The residual networks of Deep Complex Networks (Trabelsi et al., 2018).
namespace gradus::upstride {
namespace {

/// A block that halves the size doubles the width, by putting its two paths side by side.
Value block(const Layers& s, Value x, const BlockPlace& place) {
  Value y = s["conv1"].conv(preactivated(s, 1, x), s.width(x), 3, place.stride);
  y = s.drop_path(s["conv2"].conv(preactivated(s, 2, y), s.width(x), 3), place.depth);
  return place.stride == 1 ? s.add(x, y) : concatenate({s["downsample"].conv(x, s.width(x), 1, 2), y});
}

/// What a real network gets in place of an imaginary part.
Value with_learned_channels(const Layers& s, Value x, int64_t kernel) {
  const Value y = s["conv1"].conv(preactivated(s, 1, x), s.width(x), kernel);
  return concatenate({x, s["conv2"].conv(preactivated(s, 2, y), s.width(x), kernel)});
}

Model network(const std::string& name, int blocks, int64_t width, int64_t input_kernel = 1) {
  const auto build = [=](Layers& s, Value x) {
    s.style.weight = init::truncated_normal(2, init::Fan::in);
    s.style.algebra_weight = s.components() == 2 ? "he_ind" : "he";
    s.style.norm = {.momentum = 0.1, .epsilon = 1e-4};
    s.style.whitens = true;
    if (s.components() == 1) x = with_learned_channels(s["input"], x, input_kernel);
    x = preactivated(s, 1, s["conv1"].conv(x, s.scaled_width(width), 3));
    s.end_block({&x});
    for (const BlockPlace& place : block_places(std::vector(3, blocks))) {
      x = block(place.within(s), x, place);
      s.end_block({&x});
    }
    return classifier(s, s.global_pool(x));
  };
  return model(name, "residual network designed for complex numbers", 32, build, 0);
}

}  // namespace

std::vector<Model> complex_family() {
  return {network("ShallowComplexNet", 2, 32, 3), network("DeepComplexNet", 11, 32, 3),
          network("WSComplexNetTF", 14, 18),      network("WSComplexNetUpStride", 16, 24),
          network("DNComplexNetTF", 23, 14),      network("DNComplexNetUpStride", 23, 20),
          network("IBComplexNetTF", 18, 16),      network("IBComplexNetUpStride", 19, 22)};
}

}  // namespace gradus::upstride
