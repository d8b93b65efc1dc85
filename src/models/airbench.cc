#include <numbers>

#include "models/models.h"

// The network of cifar10-airbench (Jordan, 2024): whitened patches, and six 3 x 3 convolutions.
namespace gradus {
namespace {

/// The first filters pass their own input channel on, and any further ones are random.
Tensor dirac(const TensorType& type, uint64_t key) {
  const Tensor weight = init::fan_in_uniform()(type, key);
  const int64_t inputs = type.shape[2];
  const int64_t outputs = type.shape[3];
  const int64_t centre = type.shape[0] / 2 * type.shape[1] + type.shape[1] / 2;
  for (int64_t i = 0; i < std::ssize(weight.values()); ++i) {
    if (const int64_t filter = i % outputs; filter < inputs)
      weight.values()[i] = i / outputs == centre * inputs + filter ? 1 : 0;
  }
  return weight;
}

Value finish_layer(const Layers& s, Value x) { return s.mask(s.activate(kGeluActivation, s["bn"].norm(x))); }

Value plain_layer(const Layers& s, Value x, int64_t width) {
  return finish_layer(s, s["conv"].conv(x, width, 3));
}

/// The pooling would drop the last row or column of an odd size, so the convolution leaves that out.
Value pooled_layer(const Layers& s, Value x, int64_t width) {
  if (std::min(x.dim(1), x.dim(2)) < 2) return plain_layer(s, x, width);
  return finish_layer(s,
                      s.max_pool(s["conv"].conv(x, width, 3, 1, {.padding_mode = PaddingMode::even}), 2, 2));
}

Value airbench(Layers& s, Value x) {
  s.style.weight = dirac;
  s.style.norm = {.momentum = 0.4};
  x = s.activate(kGeluActivation, s["whiten"].whiten_patches(x, 2));
  s.end_block({&x});
  for (int layer = 1; const int64_t full : {64, 64, 256, 256, 256, 256}) {
    const int64_t width = s.scaled_width(full);
    x = s.searched("layer" + std::to_string(layer), x, {1, width, std::max<int64_t>(1, width / 8)},
                   layer % 2 == 1 ? pooled_layer : plain_layer);
    if (layer++ % 2 == 0) s.end_block({&x});
  }
  return s.rest(x, [](const Layers& last, Value y) {
    const double bound = std::numbers::sqrt3 / static_cast<double>(y.dim(-1));
    return last.classify(last.global_max_pool(y), "fc", init::uniform(-bound, bound));
  });
}

}  // namespace

std::vector<Model> airbench_family() {
  return {{"airbench", "whitened patches and six convolutions, for small images", {32, 32, 3}, 10, airbench}};
}

}  // namespace gradus
