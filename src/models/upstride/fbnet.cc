#include <fmt/format.h>

#include <algorithm>

#include "models/upstride/shared.h"

// The search spaces of FBNetV2 (Wan et al., 2020), on MobileNetV2's blocks.
namespace gradus::upstride {
namespace {

/// So many layers in a row have these widths. The first layer is the stem.
struct Run {
  int layers;
  Widths widths;
};

Value relu6_of(const Layers& s, Value x) { return s.activate(kRelu6Activation, x); }

BuildPart stem(int64_t stride) {
  return [=](const Layers& s, Value x, int64_t width) {
    return relu6_of(s, s.mask(s["bn"].norm(s["conv"].conv(x, width, 3, stride))));
  };
}

BuildPart block(int64_t expansion, int64_t stride) {
  return [=](const Layers& s, Value x, int64_t width) {
    Value y = relu6_of(s, s["bn1"].norm(s["conv_pw"].conv(x, expansion * s.width(x))));
    y = relu6_of(s, s["bn2"].norm(s["conv_dw"].depthwise(y, 3, stride)));
    y = s.mask(s["bn3"].norm(s["conv_pwl"].conv(y, width)));
    return stride == 1 && s.width(x) == width ? s.add(y, x) : y;
  };
}

Value fbnet_head(const Layers& s, Value x) {
  return classifier(s, s.global_pool(relu6_of(s, s["bn_head"].norm(s["conv_head"].conv(x, 1984)))));
}

/// `strided` counts the stem as 0.
Model fbnet(const std::string& variant, int64_t side, const std::vector<Run>& runs,
            const std::vector<int>& strided) {
  const auto build = [=](Layers& s, Value x) {
    s.style.norm.momentum = 0.1;
    int layer = 0;
    int64_t widest_input = 0;
    for (auto [layers, widths] : runs) {
      for (const int end = layer + layers; layer < end; ++layer) {
        const int64_t stride = std::ranges::count(strided, layer) > 0 ? 2 : 1;
        widths.joins_input = stride == 1 && widths.most == widest_input;
        x = layer == 0
                ? s.searched("conv2d_01", x, widths, stem(stride))
                : s.searched(fmt::format("irb_{:02}", layer), x, widths, block(layer == 1 ? 1 : 6, stride));
        widest_input = widths.most;
        s.end_block({&x});
      }
    }
    return s.rest(x, fbnet_head);
  };
  return model("FBNet_MobileNetV2" + variant, "inverted residual blocks, whose widths a search decides", side,
               build);
}

}  // namespace

std::vector<Model> fbnet_family() {
  const std::vector<Run> usual{{1, {8, 16, 4}},  {1, {12, 16, 4}},  {3, {16, 24, 4}},  {3, {16, 40, 8}},
                               {3, {48, 80, 8}}, {3, {72, 112, 8}}, {4, {112, 184, 8}}};
  const std::vector<Run> narrow{{1, {4, 16, 4}}, {1, {4, 8, 4}},   {2, {4, 12, 4}},  {3, {4, 16, 4}},
                                {4, {8, 32, 4}}, {3, {12, 48, 4}}, {3, {24, 80, 8}}, {1, {40, 160, 8}}};
  return {fbnet("Imagenet", 224, usual, {0, 2, 5, 8, 14}), fbnet("CIFAR", 32, usual, {14}),
          fbnet("CIFARUP", 32, narrow, {4, 7, 14})};
}

}  // namespace gradus::upstride
