#include "formats/onnx/builder.h"

#include "base/error.h"
#include "base/shape.h"
#include "base/text.h"
#include "ops/primitives.h"

namespace gradus::onnx {

Shape channels_first(const Shape& sizes) {
  return sizes.size() == 4 ? Shape{sizes[0], sizes[3], sizes[1], sizes[2]} : sizes;
}

Tensor transposed(const Tensor& tensor, const Shape& shape, const Axes& order) {
  const Shape strides = place_transpose(shape, order).strides;
  Shape target;
  for (const int axis : order) target.push_back(shape[axis]);
  // The first axis is the innermost loop, a cache line at a time: a weight's outputs lie side by side.
  constexpr int64_t kBlock = 16;
  const Tensor result({f32, target});
  const std::span<const float> from = tensor.values();
  const std::span<float> to = result.values();
  const int64_t row = std::ssize(to) / target[0];
  for (int64_t first = 0; first < target[0]; first += kBlock) {
    for (int64_t i = 0; i < row; ++i) {
      const int64_t offset = strided_offset(i, target, strides);
      for (int64_t r = first; r < std::min(target[0], first + kBlock); ++r)
        to[r * row + i] = from[r * strides[0] + offset];
    }
  }
  return result;
}

Tensor evaluate(Value fixed, const Weights& weights) {
  std::map<int, Tensor> known;
  const std::function<Tensor(Value)> tensor_of = [&](Value value) {
    const Node& node = node_of(value);
    if (node.op == &kVariable) return weights(node.name);
    if (node.op == &kConstant) return node.attribute.get<Tensor>();
    if (known.contains(GraphData::id(value))) return known.at(GraphData::id(value));
    std::vector<Array> arrays;
    for (int i = 0; i < std::ssize(node.inputs); ++i)
      arrays.push_back(Array::from(tensor_of(input_of(value, i))));
    std::vector<const Array*> inputs;
    for (const Array& array : arrays) inputs.push_back(&array);
    return known.emplace(GraphData::id(value), gradus::evaluate(node, inputs).to_tensor(value.dtype()))
        .first->second;
  };
  return tensor_of(fixed);
}

Builder::Builder(Value images, const Values& outputs, Weights weights)
    : weights_(std::move(weights)), varying_{GraphData::id(images)} {
  for (const Value output : outputs) users_[GraphData::id(output)] = 1;
  const std::deque<Node>& nodes = GraphData::of(images).nodes;
  const int last = GraphData::id(outputs.back());
  for (int id = 0; id <= last; ++id) {
    if (is_open(nodes[id].type.shape) || nodes[id].op == &kPlaceholder) varying_.insert(id);
    for (const int input : nodes[id].inputs) {
      if (varying_.contains(input)) varying_.insert(id);
    }
  }
  for (int id = last; id >= 0; --id) {
    if (!users_.contains(id)) continue;
    for (const int input : nodes[id].inputs) ++users_[input];
  }
}

std::string Builder::unused(const std::string& name) {
  const int uses = uses_of_name_[name]++;
  return uses == 0 ? name : unused(fmt::format("{}_{}", name, uses));
}

std::string Builder::add(Operation operation, const std::string& name) {
  operation.output = unused(name.empty() ? lower_case(operation.type) : name);
  return model.operations.emplace_back(std::move(operation)).output;
}

std::string Builder::add(const std::string& name, Constant constant) {
  return model.constants.emplace(unused(name), std::move(constant)).first->first;
}

std::string Builder::add_integers(const std::string& name, const Shape& integers) {
  return add(name, constant_of(Element::int64, Tensor::of<int32_t>({integers.begin(), integers.end()})));
}

std::string Builder::add_fixed(Value fixed, int rank) {
  Shape shape = fixed.shape();
  const bool is_image = rank == 4 && !shape.empty();
  if (is_image) shape.insert(shape.begin(), 4 - shape.size(), 1);
  return add(fixed.name().empty() ? "constant" : fixed.name(),
             {.shape = channels_first(shape), .make = [=, weights = weights_] {
                const Tensor numbers = evaluate(fixed, weights);
                return is_image ? transposed(numbers, shape, {0, 3, 1, 2}) : numbers;
              }});
}

}  // namespace gradus::onnx
