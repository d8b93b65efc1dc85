#include "models/models.h"

namespace gradus {
namespace {

Value stage(const Layers& s, Value x, int64_t width) {
  return s.avg_pool(s.relu(s.mask(s.conv(x, width, 3, 1, {.bias = true}))), 2, 2);
}

Value hidden(const Layers& s, Value x, int64_t width) { return s.relu(s.mask(s.dense(flatten(x), width))); }

Widths in_eighths(int64_t most) { return {1, most, std::max<int64_t>(1, most / 8)}; }

Value mnist_cnn(Layers& s, Value x) {
  s.style.weight = init::lecun_normal();
  for (const auto& [name, width] : {std::pair{"conv1", 32}, {"conv2", 64}}) {
    x = s.searched(name, x, in_eighths(s.scaled_width(width)), stage);
    s.end_block({&x});
  }
  return s.rest(s.searched("fc1", x, in_eighths(s.scaled_width(256)), hidden),
                [](const Layers& last, Value y) { return last.classify(y, "fc2", last.style.weight); });
}

}  // namespace

std::vector<Model> mnist_cnn_family() {
  return {{"mnist_cnn", "two convolutions and two dense layers", {28, 28, 1}, 10, mnist_cnn}};
}

}  // namespace gradus
