#include "formats/onnx/int8.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "formats/onnx/fp16.h"
#include "graph/graph_data.h"

namespace gradus::onnx {
namespace {

/// The scale of each output channel.
std::vector<float> weight_scales(const Constant& weight) {
  const Tensor numbers = weight.make();
  const size_t row = numbers.values().size() / weight.shape[0];
  std::vector<float> scales;
  for (int64_t c = 0; c < weight.shape[0]; ++c)
    scales.push_back(
        std::max(largest_magnitude(numbers.values().subspan(c * row, row)) / kWeightSteps, 1e-12F));
  return scales;
}

void round_constant(Constant& constant, Element element, const std::vector<float>& scales, int32_t zero) {
  constant = {element, constant.shape, [scales, zero, make = constant.make] {
                const Tensor numbers = make();
                const Tensor steps({i32, numbers.shape()});
                const std::span<const float> from = numbers.values();
                const std::span<int32_t> to = steps.values<int32_t>();
                const size_t row = from.size() / scales.size();
                for (size_t i = 0; i < from.size(); ++i)
                  to[i] = zero + static_cast<int32_t>(std::lrint(from[i] / scales[i / row]));
                return steps;
              }};
}

/// Replaces a layer's constant by integers, and puts what undoes that before the layer.
void quantize_constant(Model& model, std::string& name, Element element, const std::vector<float>& scales,
                       int32_t zero) {
  round_constant(model.constants.at(name), element, scales, zero);
  model.constants[name + ".scale"] = constant_of(Element::float32, Tensor::of(scales));
  Operation undo{"DequantizeLinear", {name, name + ".scale"}, name + ".dequantized", {{"axis", 0}}};
  if (element != Element::int32) {
    model.constants[name + ".zero"] =
        constant_of(element, Tensor::of<int32_t>(std::vector(scales.size(), zero)));
    undo.inputs.push_back(name + ".zero");
  }
  name = model.operations.emplace_back(undo).output;
}

/// The bias has the scale of the products that it is added to, or for TensorRT stays fp32. Unsigned weights
/// are stored around 128: with signed ones, ONNX Runtime's sums of two products saturate at 16 bits on x86
/// without VNNI.
void quantize_layer(Model& model, Operation& layer, const Grid& input) {
  constexpr float kMaxBiasSteps = 0x1p30;
  std::vector<float> scales = weight_scales(model.constants.at(layer.inputs[1]));
  if (input.element == Element::int8)
    return quantize_constant(model, layer.inputs[1], Element::int8, scales, 0);
  const std::vector<float> bias = model.constants.at(layer.inputs[2]).make().to_vector();
  std::vector<float> bias_scales;
  for (size_t c = 0; c < bias.size(); ++c) {
    // A channel whose weights have died keeps its bias through a coarser scale.
    scales[c] = std::max(scales[c], std::abs(bias[c]) / kMaxBiasSteps / input.scale);
    bias_scales.push_back(scales[c] * input.scale);
  }
  quantize_constant(model, layer.inputs[1], Element::uint8, scales, 128);
  quantize_constant(model, layer.inputs[2], Element::int32, bias_scales, 0);
}

void cast_to_fp32(Model& model, std::string& name) {
  name = model.operations
             .emplace_back(
                 Operation{"Cast", {name}, name + ".fp32", {{"to", static_cast<int64_t>(Element::float32)}}})
             .output;
}

/// ONNX Runtime folds a Cast and a Mul when it loads the model, but would run a DequantizeLinear each time.
/// TensorRT takes 8-bit constants only before the latter.
void quantize_weights_only(Model& model, std::string& name, Element element) {
  Constant& weight = model.constants.at(name);
  const std::vector<float> scales = weight_scales(weight);
  if (element == Element::int8) return quantize_constant(model, name, element, scales, 0);
  round_constant(weight, Element::int8, scales, 0);
  Shape by_channel(weight.shape.size(), 1);
  by_channel[0] = weight.shape[0];
  const std::string scale = name + ".scale";
  model.constants[scale] = constant_of(Element::float32, Tensor::of(scales, by_channel));
  cast_to_fp32(model, name);
  name = model.operations.emplace_back(Operation{"Mul", {name, scale}, name + ".scaled"}).output;
}

void store_in_fp16(Model& model, std::string& name) {
  Constant& weight = model.constants.at(name);
  if (largest_magnitude(weight.make().values()) > kLargestFp16) return;
  weight.element = Element::float16;
  cast_to_fp32(model, name);
}

void quantize_result(Model& model, const std::string& name, const Grid& grid) {
  const std::string scale = name + ".scale";
  const std::string zero = name + ".zero";
  model.constants[scale] = constant_of(Element::float32, grid.scale);
  model.constants[zero] = constant_of(grid.element, grid.zero);
  model.operations.push_back({"QuantizeLinear", {name, scale, zero}, name + ".quantized"});
  model.operations.push_back({"DequantizeLinear", {name + ".quantized", scale, zero}, name + ".dequantized"});
}

}  // namespace

Grid::Grid(Interval interval, Element type) : element(type) {
  const float low = std::min(interval.low, 0.0F);
  const float high = std::max(interval.high, 0.0F);
  if (high - low < 1e-20) return;
  scale = element == Element::int8 ? std::max(-low, high) / 127 : (high - low) / 255;
  if (element == Element::uint8) zero = static_cast<int32_t>(std::lrint(-low / scale));
}

Interval Grid::covered() const {
  const auto lowest = static_cast<float>(element == Element::int8 ? -128 : -zero);
  return {lowest * scale, (lowest + 255) * scale};
}

std::vector<WeightLayer> weight_layers(const Model& model) {
  const Operation input{.output = model.input.name, .source = model.input.source};
  std::map<std::string, const Operation*> maker{{input.output, &input}};
  std::multimap<std::string, const Operation*> readers;
  for (const Operation& operation : model.operations) {
    maker[operation.output] = &operation;
    for (const std::string& name : operation.inputs) readers.emplace(name, &operation);
  }
  std::vector<WeightLayer> layers;
  for (size_t position = 0; position < model.operations.size(); ++position) {
    const Operation& operation = model.operations[position];
    if (!operation.product || !operation.source) continue;
    WeightLayer& layer = layers.emplace_back(position, operation.product);
    // A runtime keeps a MaxPool in int8 if it has the same grid on both sides.
    const Operation* before = maker.at(operation.inputs[0]);
    std::vector names{before->output};
    for (; before->type == "MaxPool"; names.push_back(before->output)) before = maker.at(before->inputs[0]);
    // It fuses a convolution with the ReLU after it, if no grid lies between.
    const Operation* after = &operation;
    if (const auto reader = readers.find(operation.output);
        readers.count(operation.output) == 1 &&
        (reader->second->type == "Relu" || reader->second->type == "Clip"))
      after = reader->second;
    // It has no 8-bit form of a smooth activation, and the trips to floats would cost more than int8 gains.
    const auto [first, end] = readers.equal_range(after->output);
    const bool leaves_int8 =
        operation.type == "Conv" && std::any_of(first, end, [](const auto& reader) {
          return std::set<std::string_view>{"HardSwish", "HardSigmoid", "Sigmoid", "Div"}.contains(
              reader.second->type);
        });
    if (leaves_int8 || !before->source || !after->source) continue;
    layer.activations = {{before->source, names}};
    if (operation.type == "Conv") layer.activations.push_back({after->source, {after->output}});
  }
  return layers;
}

void to_int8(Model& model, const std::vector<WeightLayer>& layers, const std::map<int, Grid>& grids,
             Element element) {
  std::map<std::string, Grid> grid_of;
  std::map<size_t, WeightLayer::Form> form_of;
  for (const WeightLayer& layer : layers) {
    form_of[layer.operation] = layer.form;
    if (layer.form != WeightLayer::Form::int8) continue;
    for (const auto& [value, names] : layer.activations) {
      for (const std::string& name : names) grid_of.emplace(name, grids.at(GraphData::id(value)));
    }
  }
  const auto quantize_if_wanted = [&](const std::string& name) {
    if (grid_of.contains(name)) quantize_result(model, name, grid_of.at(name));
  };
  std::vector<Operation> operations = std::exchange(model.operations, {});
  quantize_if_wanted(model.input.name);
  for (size_t position = 0; position < operations.size(); ++position) {
    Operation& operation = operations[position];
    if (const auto form = form_of.find(position); form != form_of.end()) {
      if (form->second == WeightLayer::Form::int8)
        quantize_layer(model, operation, grid_of.at(operation.inputs[0]));
      if (form->second == WeightLayer::Form::int8_weights)
        quantize_weights_only(model, operation.inputs[1], element);
      if (form->second == WeightLayer::Form::floats) store_in_fp16(model, operation.inputs[1]);
    }
    for (std::string& input : operation.inputs) {
      if (grid_of.contains(input)) input += ".dequantized";
    }
    model.operations.push_back(operation);
    quantize_if_wanted(operation.output);
  }
}

}  // namespace gradus::onnx
