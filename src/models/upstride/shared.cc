#include "models/upstride/shared.h"

#include <algorithm>

#include "ops/channels.h"

namespace gradus::upstride {

Model model(const std::string& name, const std::string& description, int64_t side,
            std::function<Value(Layers&, Value)> build, std::optional<double> drop_path, double dropout) {
  const auto in_keras_style = [build = std::move(build)](Layers& s, Value x) {
    s.style = keras_style();
    return build(s, x);
  };
  return {"upstride/" + name, description, {side, side, 3}, side == 32 ? 10 : 1000,
          in_keras_style,     drop_path,   dropout};
}

Value classifier(const Layers& s, Value features) { return s.classify(features, "fc", glorot_uniform()); }

Value preactivated(const Layers& s, int number, Value x) {
  return s.relu(s["bn" + std::to_string(number)].norm(x));
}

Value projected(const Layers& s, Value x, int64_t width) {
  return s["bn"].norm(s["conv"].conv(s.relu(x), width));
}

Value separable(const Layers& s, Value x, int64_t width, int64_t kernel, int64_t stride,
                const ConvDetails& details) {
  return s["bn"].norm(s["conv_pw"].conv(s["conv_dw"].depthwise(s.relu(x), kernel, stride, details), width));
}

Value separable_twice(const Layers& s, Value x, int64_t width, int64_t kernel, int64_t stride) {
  return separable(s[1], separable(s[0], x, width, kernel, stride), width, kernel, 1);
}

Value factorized_reduction(const Layers& s, Value x, int64_t width) {
  x = s.relu(x);
  const int64_t half = std::max<int64_t>(1, width / 2);
  const Value even = s["conv1"].conv(x, half, 1, 2);
  // An odd size has one odd pixel fewer, for which there are zeros.
  const Value whole = pad_end(x, {x.dim(0), 2 * even.dim(1), 2 * even.dim(2), x.dim(3)});
  const Value odd =
      s["conv2"].conv(slice(whole, {{}, {.start = 1, .step = 2}, {.start = 1, .step = 2}}), half);
  return s["bn"].norm(concatenate({even, odd}));
}

}  // namespace gradus::upstride
