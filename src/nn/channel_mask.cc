#include "nn/channel_mask.h"

#include "base/random.h"
#include "graph/graph_data.h"
#include "ops/primitives.h"

namespace gradus {

Value gumbel_noise(const Scope& scope, Value key, int64_t count) {
  const Value uniform = keyed_uniform(key, {count}, derive_key(GraphData::of(key).seed, scope.path()));
  return -log(-log(maximum(uniform, 0x1p-25)));  // Half of a step of the uniform numbers keeps them from 0.
}

Value channel_mask(Value shares, const std::vector<int64_t>& widths, int64_t channels) {
  std::vector<float> covers;
  for (const int64_t width : widths) {
    for (int64_t channel = 0; channel < channels; ++channel) covers.push_back(channel < width ? 1 : 0);
  }
  const int64_t count = std::ssize(widths);
  return sum(reshape(shares, {count, 1}) * constant(shares.graph(), Tensor::of(covers, {count, channels})),
             {0});
}

}  // namespace gradus
