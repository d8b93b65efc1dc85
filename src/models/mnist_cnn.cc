#include "models/models.h"

namespace gradus {
namespace {

Value mnist_cnn(Layers& s, Value x) {
  s.style.weight = init::lecun_normal();
  for (const auto& [name, width] : {std::pair{"conv1", 32}, {"conv2", 64}}) {
    x = s.avg_pool(s.relu(s[name].conv(x, s.narrowed(width), 3, 1, {.bias = true})), 2, 2);
    s.end_block({&x});
  }
  return s.classify(s.relu(s["fc1"].dense(x, s.narrowed(256))), "fc2", s.style.weight);
}

}  // namespace

std::vector<Model> mnist_cnn_family() {
  return {{"mnist_cnn", "two convolutions and two dense layers", {28, 28, 1}, 10, mnist_cnn}};
}

}  // namespace gradus
