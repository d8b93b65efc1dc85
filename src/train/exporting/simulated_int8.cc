#include "train/exporting/simulated_int8.h"

#include "base/shape.h"
#include "gradus/ops.h"
#include "graph/graph_data.h"
#include "graph/needs.h"

namespace gradus {
namespace {

Value to_steps(Value x, const Operand& step) { return floor(x / step + 0.5) * step; }

Value on_grid(Value x, const onnx::Grid& grid) {
  const auto [low, high] = grid.covered();
  return to_steps(minimum(maximum(x, low), high), grid.scale);
}

/// The file's weights have batch norm folded in. That only scales each channel, and its steps with it.
Value in_eight_bits(Value weight) {
  const Value largest = max(abs(reshape(weight, {-1, weight.dim(-1)})), {0});
  return to_steps(weight, maximum(largest / onnx::kWeightSteps, 1e-20));
}

}  // namespace

SimulatedInt8::SimulatedInt8(Value images, Value logits, const std::vector<onnx::WeightLayer>& layers,
                             const std::map<int, onnx::Grid>& grids)
    : images_(images) {
  GraphData& graph = GraphData::of(logits);
  std::map<int, size_t> layer_of;
  for (size_t i = 0; i < layers.size(); ++i) layer_of[GraphData::id(layers[i].product)] = i;
  for (const auto& [id, grid] : grids) gate_of_.emplace(id, layers.size() + gate_of_.size());
  gates_ = logits.graph().placeholder("int8.gates", {f32, {std::ssize(layers) + std::ssize(grids)}});
  const auto gated = [&](Value exact, Value rounded, size_t gate) {
    const auto at = static_cast<int64_t>(gate);
    return GraphData::id(exact + slice(gates_, {{at, at + 1}}) * stop_gradient(rounded - exact));
  };

  const std::vector<bool> needed = needed_by({GraphData::id(logits)}, graph.nodes);
  std::vector<int> copy_of(GraphData::id(logits) + 1);
  for (int id = 0; id < std::ssize(copy_of); ++id) {
    if (!needed[id]) continue;
    Node node = graph.nodes[id];
    for (int& input : node.inputs) input = copy_of[input];
    if (layer_of.contains(id)) {
      const Value weight = graph.value(node.inputs[1]);
      node.inputs[1] = gated(weight, in_eight_bits(weight), layer_of[id]);
    }
    node.name.clear();
    copy_of[id] = node.inputs == graph.nodes[id].inputs ? id : GraphData::id(graph.add(std::move(node)));
    if (const Value exact = graph.value(copy_of[id]); grids.contains(id))
      copy_of[id] = gated(exact, on_grid(exact, grids.at(id)), gate_of_[id]);
  }
  logits_ = graph.value(copy_of.back());
  direction_ = logits.graph().placeholder("int8.direction", logits.type());
  effects_ = grad(sum(logits_ * direction_), gates_);
}

size_t SimulatedInt8::gate_of(Value activation) const { return gate_of_.at(GraphData::id(activation)); }

std::vector<float> SimulatedInt8::gates_for(const std::vector<onnx::WeightLayer>& layers) const {
  std::vector<float> gates(gates_.dim(0));
  for (size_t i = 0; i < layers.size(); ++i) {
    if (layers[i].form != onnx::WeightLayer::Form::floats) gates[i] = 1;
    if (layers[i].form != onnx::WeightLayer::Form::int8) continue;
    for (const auto& [value, names] : layers[i].activations) gates[gate_of(value)] = 1;
  }
  return gates;
}

Tensor SimulatedInt8::logits(Session& session, const Tensor& images, const std::vector<float>& gates) const {
  return session.eval(logits_, {{images_, images}, {gates_, Tensor::of(gates)}});
}

std::vector<float> SimulatedInt8::effects(Session& session, const Tensor& image,
                                          const Tensor& direction) const {
  return session.eval(effects_, {{images_, image}, {gates_, Tensor(gates_.type())}, {direction_, direction}})
      .to_vector();
}

}  // namespace gradus
