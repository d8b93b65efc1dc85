#include "train/weights.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/shape.h"
#include "ops/primitives.h"

namespace gradus {
namespace {

/// The order in which a variable's axes stand in a file, and the reverse.
Axes file_order(int rank) { return rank == 4 ? Axes{3, 2, 0, 1} : Axes{1, 0}; }
Axes graph_order(int rank) { return rank == 4 ? Axes{2, 3, 1, 0} : Axes{1, 0}; }

Shape permuted(const Shape& shape, const Axes& order) {
  if (shape.size() != order.size()) return shape;
  Shape result;
  for (const int axis : order) result.push_back(shape[axis]);
  return result;
}

Tensor permuted(const Tensor& tensor, const Axes& order) {
  if (tensor.shape().size() != order.size()) return tensor;
  const Tensor result({f32, permuted(tensor.shape(), order)});
  const Shape strides = place_transpose(tensor.shape(), order).strides;
  const std::span<const float> from = tensor.values();
  int64_t index = 0;
  for (float& value : result.values()) value = from[strided_offset(index++, result.shape(), strides)];
  return result;
}

bool is_finite(const Tensor& tensor) {
  return tensor.type().dtype != f32 ||
         std::ranges::all_of(tensor.values(), [](float value) { return std::isfinite(value); });
}

}  // namespace

void load_weights(const fs::path& path, const std::vector<Variable>& weights, Session& session) {
  SafetensorsFile file(path);
  const auto mismatch = [&](const std::string& cause) {
    return Error(path.string(), cause)
        .fix("set model.name, model.num_classes and the data to those of the weights");
  };
  std::set<std::string> wanted;
  for (const Variable weight : weights) {
    wanted.insert(weight.name());
    const auto entry = file.entries().find(weight.name());
    if (entry == file.entries().end() && weight.dtype() == i32)
      continue;  // Older PyTorch files lack the counters.
    if (entry == file.entries().end()) throw mismatch(fmt::format("has no tensor \"{}\"", weight.name()));
    const Shape expected = permuted(weight.shape(), file_order(weight.rank()));
    if (entry->second.shape != expected) {
      throw mismatch(fmt::format("\"{}\" is {}, but the model's is {}", weight.name(),
                                 to_string(entry->second.shape), to_string(expected)));
    }
    const Tensor tensor = file.read(weight.name());
    if (tensor.type().dtype != weight.dtype()) {
      throw mismatch(fmt::format("\"{}\" is {}, but the model's is {}", weight.name(), entry->second.dtype,
                                 to_string(weight.dtype())));
    }
    if (!is_finite(tensor))
      throw error(path.string(), "\"{}\" holds NaN or infinity", weight.name()).fix("use earlier weights");
    session.write(weight, permuted(tensor, graph_order(weight.rank())));
  }
  for (const auto& [name, entry] : file.entries()) {
    if (!wanted.contains(name))
      throw mismatch(fmt::format("has a tensor \"{}\", which the model does not", name));
  }
}

void save_weights(const fs::path& path, const std::vector<Variable>& weights, Session& session,
                  const Metadata& metadata) {
  std::map<std::string, Tensor> tensors;
  for (const Variable weight : weights) {
    const Tensor tensor = session.read(weight);
    if (!is_finite(tensor)) {
      throw std::runtime_error(fmt::format(
          "\"{}\" is not finite, so the weights were not saved\n  fix: lower optimizer.learning_rate",
          weight.name()));
    }
    tensors.emplace(weight.name(), permuted(tensor, file_order(weight.rank())));
  }
  write_safetensors(path, tensors, metadata);
}

}  // namespace gradus
