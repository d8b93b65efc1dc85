#include "train/storage/weights.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/shape.h"

namespace gradus {
namespace {

/// Reads the tensor as [a, b, c], and gives its [c, b, a] the shape.
Tensor with_ends_swapped(const Tensor& tensor, int64_t a, int64_t b, int64_t c, const Shape& shape) {
  constexpr int64_t kBlock = 16;  // A cache line of what is read.
  const Tensor result({f32, shape});
  const std::span<const float> from = tensor.values();
  const std::span<float> to = result.values();
  for (int64_t first = 0; first < c; first += kBlock) {
    for (int64_t j = 0; j < b; ++j) {
      for (int64_t k = first; k < std::min(c, first + kBlock); ++k) {
        for (int64_t i = 0; i < a; ++i) to[(k * b + j) * a + i] = from[(i * b + j) * c + k];
      }
    }
  }
  return result;
}

Error mismatch(const SafetensorsFile& file, const std::string& cause) {
  return Error(file.path().string(), cause)
      .fix("set model.name, model.num_classes and the data to those of the weights");
}

}  // namespace

Shape file_shape(const Shape& s) {
  if (s.size() == 4) return {s[3], s[2], s[0], s[1]};
  return s.size() == 2 ? Shape{s[1], s[0]} : s;
}

bool is_finite(const Tensor& tensor) {
  return tensor.type().dtype != f32 ||
         std::ranges::all_of(tensor.values(), [](float value) { return std::isfinite(value); });
}

Tensor in_file_layout(const Tensor& tensor) {
  const Shape& s = tensor.shape();
  if (s.size() == 4) return with_ends_swapped(tensor, s[0] * s[1], s[2], s[3], file_shape(s));
  return s.size() == 2 ? with_ends_swapped(tensor, 1, s[0], s[1], file_shape(s)) : tensor;
}

Tensor in_graph_layout(const Tensor& stored) {
  const Shape& s = stored.shape();
  if (s.size() == 4) return with_ends_swapped(stored, s[0], s[1], s[2] * s[3], {s[2], s[3], s[1], s[0]});
  return in_file_layout(stored);  // A transposition undoes itself.
}

Tensor read_weight(SafetensorsFile& file, const std::string& name, const TensorType& type) {
  const auto entry = file.entries().find(name);
  if (entry == file.entries().end()) throw mismatch(file, fmt::format("has no tensor \"{}\"", name));
  const auto differs = [&](std::string_view theirs, std::string_view ours) {
    return mismatch(file, fmt::format("\"{}\" is {}, but the model's is {}", name, theirs, ours));
  };
  const Shape expected = file_shape(type.shape);
  if (entry->second.shape != expected) throw differs(to_string(entry->second.shape), to_string(expected));
  const Tensor tensor = file.read(name);
  if (tensor.type().dtype != type.dtype) throw differs(entry->second.dtype, to_string(type.dtype));
  if (!is_finite(tensor))
    throw error(file.path().string(), "\"{}\" holds NaN or infinity", name).fix("use earlier weights");
  return in_graph_layout(tensor);
}

void load_variable(SafetensorsFile& file, const std::string& name, Variable variable, Session& session) {
  session.write(variable, read_weight(file, name, variable.type()));
}

void load_weights(ModelFile& file, const std::vector<Variable>& weights, Session& session, WeightSet set,
                  const std::set<std::string>& left_out) {
  std::set<std::string> wanted;
  for (const Variable weight : weights) {
    wanted.insert(weight.name());
    if (left_out.contains(weight.name())) continue;
    if (weight.dtype() == f32) {
      load_variable(file, set == WeightSet::result ? file.result_name(weight.name()) : weight.name(), weight,
                    session);
    } else if (file.entries().contains(weight.name())) {  // Older PyTorch files lack the counters.
      load_variable(file, weight.name(), weight, session);
    }
  }
  for (const auto& [name, entry] : file.entries()) {
    if (!wanted.contains(name) && !name.starts_with(kStatePrefix))
      throw mismatch(file, fmt::format("has a tensor \"{}\", which the model does not", name));
  }
}

void save_variables(const fs::path& path, const std::vector<Variable>& variables, Session& session,
                    const Metadata& metadata, Checksum checksum) {
  std::vector<StoredTensor> tensors;
  for (const Variable variable : variables) {
    tensors.push_back(
        stored(variable.name(), {variable.dtype(), file_shape(variable.shape())}, [&, variable] {
          const Tensor tensor = session.read(variable);
          if (is_finite(tensor)) return in_file_layout(tensor);
          throw std::runtime_error(fmt::format(
              "step {}: \"{}\" is not finite, so it is not saved\n  fix: start a new run with a lower "
              "optimizer.learning_rate",
              metadata.at("step"), variable.name()));
        }));
  }
  write_safetensors(path, std::move(tensors), metadata, checksum);
}

}  // namespace gradus
