// ConvNeXt (Liu et al., 2022), with timm's tensor names and initial weights.

#include "models/models.h"
#include "models/stages.h"

namespace gradus {
namespace {

struct ConvNext {
  Value block(const Layers& s, Value x, double depth) const {
    const int64_t channels = s.width(x);
    const auto as_rows = [&](Value y) {
      return has_dense_mlp ? reshape(y, {y.dim(0), y.dim(1) * y.dim(2), y.dim(3)}) : y;
    };
    const auto pointwise = [&](const char* name, Value y, int64_t outputs) {
      return has_dense_mlp ? s["mlp"][name].dense(y, outputs)
                           : s["mlp"][name].conv(y, outputs, 1, 1, {.bias = true});
    };
    Value y = s["norm"].layer_norm(as_rows(s["conv_dw"].depthwise(x, 7, 1, {.bias = true})));
    y = pointwise("fc2", s["mlp"]["act"].activate(kGeluActivation, pointwise("fc1", y, 4 * channels)),
                  channels);
    return reshape(s.add(s.drop_path(s.layer_scale(y, 1e-6), depth), as_rows(x)), x.shape());
  }

  Value operator()(Layers& s, Value x) const {
    const ConvDetails patches{.bias = true, .padding_mode = PaddingMode::valid};
    const int64_t first_width = s.scaled_width(width);
    s.style.weight = init::normal(0.02);
    x = s["stem"][1].layer_norm(s["stem"][0].conv(x, first_width, 4, 4, patches));
    s.end_block({&x});
    for (const BlockPlace& place : block_places(depths)) {
      const Layers stage = s["stages"][place.stage];
      if (place.stride > 1) {
        x = stage["downsample"][0].layer_norm(x);
        x = stage["downsample"][1].conv(x, first_width << place.stage, 2, 2, patches);
      }
      x = block(stage["blocks"][place.index], x, place.depth);
      s.end_block({&x});
    }
    const Layers head = s["head"];
    return head.classify(head["norm"].layer_norm(flatten(s.global_pool(x))), "fc", s.style.weight);
  }

  int64_t width;
  std::vector<int> depths;
  bool has_dense_mlp = false;  ///< The others store the same weights as 1 x 1 convolutions.
};

Model convnext(const std::string& name, const std::string& tag, const ConvNext& network) {
  return {.name = name,
          .description = "large depthwise filters and layer norm",
          .input = {224, 224, 3},
          .classes = 1000,
          .build = network,
          .drop_path = 0,
          .weights = "timm/" + name + "." + tag,
          .fine_tuning_rate = 5e-5};
}

}  // namespace

std::vector<Model> convnext_family() {
  return {convnext("convnext_atto", "d2_in1k", {40, {2, 2, 6, 2}}),
          convnext("convnext_femto", "d1_in1k", {48, {2, 2, 6, 2}}),
          convnext("convnext_pico", "d1_in1k", {64, {2, 2, 6, 2}}),
          convnext("convnext_nano", "in12k_ft_in1k", {80, {2, 2, 8, 2}}),
          convnext("convnext_tiny", "fb_in22k", {96, {3, 3, 9, 3}, true})};
}

}  // namespace gradus
