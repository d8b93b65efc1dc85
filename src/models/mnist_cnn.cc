#include "models/models.h"

namespace gradus {
namespace {

Value mnist_cnn(const Scope& s, Value x, const ModelOptions& options) {
  const Initializer weight = init::lecun_normal();
  x = conv2d(s["conv1"], x, {.channels = 32, .kernel = 3, .padding = 1, .bias = true, .weight = weight});
  x = avg_pool(relu(x));
  x = conv2d(s["conv2"], x, {.channels = 64, .kernel = 3, .padding = 1, .bias = true, .weight = weight});
  x = avg_pool(relu(x));
  x = relu(dense(s["fc1"], flatten(x), {.features = 256, .weight = weight}));
  return dense(s["fc2"], dropout(s, x, options.dropout), {.features = options.classes, .weight = weight});
}

}  // namespace

std::vector<Model> mnist_cnn_family() {
  return {{"mnist_cnn", "two convolutions and two dense layers", {28, 28, 1}, 10, mnist_cnn}};
}

}  // namespace gradus
