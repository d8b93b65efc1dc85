#include "formats/onnx/precision.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/shape.h"

namespace gradus::onnx {
namespace {

void rename_inputs(std::vector<Operation>& operations, const std::string& from, const std::string& to) {
  for (Operation& operation : operations) std::ranges::replace(operation.inputs, from, to);
}

Operation cast(const std::string& from, const std::string& to, Element element) {
  return {"Cast", {from}, to, {{"to", static_cast<int64_t>(element)}}};
}

float largest_magnitude(std::span<const float> numbers) {
  float largest = 0;
  for (const float number : numbers) largest = std::max(largest, std::abs(number));
  return largest;
}

/// x = (q - zero) * scale, for q of the element's type.
struct Grid {
  Grid(Interval interval, Element type) : element(type) {
    const float low = std::min(interval.low, 0.0F);
    const float high = std::max(interval.high, 0.0F);
    if (high - low < 1e-20) return;
    scale = element == Element::int8 ? std::max(-low, high) / 127 : (high - low) / 255;
    if (element == Element::uint8) zero = static_cast<int32_t>(std::lrint(-low / scale));
  }

  Element element;
  float scale = 1;
  int32_t zero = 0;
};

bool is_one_of(const Operation& operation, std::initializer_list<std::string_view> types) {
  return std::ranges::find(types, operation.type) != types.end();
}

bool is_layer(const Operation& operation, const Model& model) {
  return is_one_of(operation, {"Conv", "Gemm"}) && operation.inputs.size() == 3 &&
         model.constants.contains(operation.inputs[1]);
}

/// Whether its result holds only numbers of its input.
bool only_moves(const Operation& operation) {
  return is_one_of(operation, {"MaxPool", "Flatten", "Reshape", "Transpose", "Slice"});
}

/// The results that get a grid. A runtime fuses an operation with the ReLU after it, if no grid lies between.
std::set<std::string> quantized_results(const Model& model) {
  std::set<std::string> results;
  for (const Operation& operation : model.operations) {
    if (!is_one_of(operation, {"Relu", "Clip"}))
      results.insert(operation.inputs.begin(), operation.inputs.end());
  }
  return results;
}

std::map<std::string, Grid> calibrated_grids(const Model& model, Element element,
                                             const Calibration& calibrate) {
  const std::set<std::string> wanted = quantized_results(model);
  std::vector<std::string> names;
  Values sources;
  const auto consider = [&](const std::string& name, Value source) {
    if (!source || !wanted.contains(name)) return;
    names.push_back(name);
    sources.push_back(source);
  };
  consider(model.input.name, model.input.source);
  for (const Operation& operation : model.operations) consider(operation.output, operation.source);

  const std::vector<Interval> intervals = calibrate(sources);
  std::map<std::string, Grid> grids;
  for (size_t i = 0; i < names.size(); ++i) grids.emplace(names[i], Grid(intervals[i], element));
  for (const Operation& operation : model.operations) {
    if (only_moves(operation) && grids.contains(operation.inputs[0]) && grids.contains(operation.output))
      grids.at(operation.output) = grids.at(operation.inputs[0]);
  }
  return grids;
}

/// Replaces a constant by integers with a scale for each output channel, and gives what undoes that.
Operation quantize_constant(Model& model, const std::string& name, Element element,
                            const std::vector<float>& scales, int32_t zero) {
  Constant& constant = model.constants.at(name);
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
  model.constants[name + ".scale"] = constant_of(Element::float32, Tensor::of(scales));
  model.constants[name + ".zero"] =
      constant_of(element, Tensor::of<int32_t>(std::vector(scales.size(), zero)));
  return {"DequantizeLinear", {name, name + ".scale", name + ".zero"}, name + ".dequantized", {{"axis", 0}}};
}

/// The bias has the scale of the products that it is added to. Unsigned weights are stored around 128: with
/// signed ones, ONNX Runtime's sums of two products saturate at 16 bits on x86 without VNNI.
void quantize_layer(Model& model, Operation& layer, const Grid& input) {
  const float input_scale = input.scale;
  const bool is_signed = input.element == Element::int8;
  constexpr float kMaxWeightSteps = 127;
  constexpr float kMaxBiasSteps = 0x1p30;
  const Tensor weight = model.constants.at(layer.inputs[1]).make();
  const std::vector<float> bias = model.constants.at(layer.inputs[2]).make().to_vector();
  const size_t row = weight.values().size() / bias.size();
  std::vector<float> weight_scales;
  std::vector<float> bias_scales;
  for (size_t c = 0; c < bias.size(); ++c) {
    // A channel whose weights have died keeps its bias through a coarser scale.
    weight_scales.push_back(
        std::max({largest_magnitude(weight.values().subspan(c * row, row)) / kMaxWeightSteps,
                  std::abs(bias[c]) / kMaxBiasSteps / input_scale, 1e-12F}));
    bias_scales.push_back(weight_scales.back() * input_scale);
  }
  model.operations.push_back(
      quantize_constant(model, layer.inputs[1], input.element, weight_scales, is_signed ? 0 : 128));
  layer.inputs[1] = model.operations.back().output;
  if (is_signed) return;
  model.operations.push_back(quantize_constant(model, layer.inputs[2], Element::int32, bias_scales, 0));
  layer.inputs[2] = model.operations.back().output;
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

void to_fp16(Model& model) {
  for (auto& named : model.constants) {
    Constant& constant = named.second;
    if (constant.element != Element::float32) continue;
    constant = {Element::float16, constant.shape, [name = named.first, make = constant.make] {
                  Tensor numbers = make();
                  if (largest_magnitude(numbers.values()) <= kLargestFp16) return numbers;
                  throw error("--precision", "\"{}\" holds a number beyond the 65504 of fp16", name)
                      .fix("export in fp32");
                }};
  }
  const std::string input = model.input.name + ".fp16";
  rename_inputs(model.operations, model.input.name, input);
  model.operations.insert(model.operations.begin(), cast(model.input.name, input, Element::float16));
  for (const Model::Port& output : model.outputs | std::views::reverse) {
    std::ranges::find(model.operations, output.name, &Operation::output)->output += ".fp16";
    model.operations.push_back(cast(output.name + ".fp16", output.name, Element::float32));
  }
}

void to_int8(Model& model, Element element, const Calibration& calibrate) {
  const std::map<std::string, Grid> grids = calibrated_grids(model, element, calibrate);
  const auto quantize_if_wanted = [&](const std::string& name) {
    if (grids.contains(name)) quantize_result(model, name, grids.at(name));
  };
  std::vector<Operation> operations = std::exchange(model.operations, {});
  quantize_if_wanted(model.input.name);
  for (Operation& operation : operations) {
    if (is_layer(operation, model) && grids.contains(operation.inputs[0]))
      quantize_layer(model, operation, grids.at(operation.inputs[0]));
    for (std::string& input : operation.inputs) {
      if (grids.contains(input)) input += ".dequantized";
    }
    model.operations.push_back(operation);
    quantize_if_wanted(operation.output);
  }
}

}  // namespace gradus::onnx
