#include "formats/onnx/fp16.h"

#include <algorithm>
#include <cmath>
#include <ranges>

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

}  // namespace

float largest_magnitude(std::span<const float> numbers) {
  float largest = 0;
  for (const float number : numbers) largest = std::max(largest, std::abs(number));
  return largest;
}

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

}  // namespace gradus::onnx
