#include <fmt/ranges.h>

#include <array>
#include <cmath>

#include "backends/xla/lowering.h"
#include "ops/primitives.h"

// Attention as XLA's calls of cuDNN's flash attention, which never stores the scores. The calls take tensors
// as [N, tokens, heads, width], and name their results [N, heads, tokens, width] but lay them out likewise.
namespace gradus::xla {
namespace {

/// One of the products within the call, each of whose factors is an [N, tokens, heads, width] or, for a left
/// one, the scores [N, heads, tokens, tokens].
std::string product_axes(std::string_view name, bool of_scores, int left_axis, int right_axis) {
  return fmt::format(
      R"("{}_dot_dimension_numbers": {{"lhs_contracting_dimensions": [{}], "rhs_contracting_dimensions": [{}], )"
      R"("lhs_batch_dimensions": [0, {}], "rhs_batch_dimensions": [0, 2]}})",
      name, left_axis, right_axis, of_scores ? 1 : 2);
}

/// XLA's CudnnfMHABackendConfig, in JSON.
std::string call_config(const Ssa& queries, bool is_backward) {
  const Shape& shape = queries.shape;
  const std::vector<std::string> products =
      is_backward ? std::vector{product_axes("bmm1_grad_gemm1", true, 2, 1),
                                product_axes("bmm1_grad_gemm2", true, 3, 1),
                                product_axes("bmm2_grad_gemm1", true, 2, 1),
                                product_axes("bmm2_grad_gemm2", false, 3, 3)}
                  : std::vector{product_axes("bmm1", false, 3, 3), product_axes("bmm2", true, 3, 1)};
  return fmt::format(
      R"({{"cudnn_fmha_backend_config": {{"fmha_scale": {0}, "is_flash_attention": true, "mask_type": "NO_MASK", )"
      R"("max_seg_per_batch": 1, "intermediate_tensor_shape": {{"element_type": "{1}", )"
      R"("dimensions": [{2}, {3}, {4}, {4}], "layout": {{"minor_to_major": [3, 2, 1, 0]}}, )"
      R"("is_dynamic_dimension": [false, false, false, false]}}, {5}}}}})",
      1 / std::sqrt(static_cast<double>(shape[3])), queries.element == "bf16" ? "BF16" : "F16", shape[0],
      shape[2], shape[1], fmt::join(products, ", "));
}

std::string layouts_of(const std::vector<Ssa>& values, std::string_view of_four_axes) {
  std::vector<std::string> layouts;
  for (const Ssa& value : values) {
    const std::array<std::string_view, 4> by_rank{"0", "1, 0", "2, 1, 0", of_four_axes};
    layouts.push_back(
        fmt::format("dense<[{}]> : tensor<{}xindex>", by_rank[value.shape.size() - 1], value.shape.size()));
  }
  return fmt::to_string(fmt::join(layouts, ", "));
}

/// Forward, from the queries, keys and values to the output and the softmax's statistics. Backward, from
/// those three, the statistics, the output's gradient and the output to the three gradients.
std::vector<Ssa> call_cudnn(Text& outer, const std::vector<Ssa>& inputs, bool is_backward) {
  return outer.on_each_device(inputs, [&](Text& text, const std::vector<Ssa>& x) {
    const Shape& shape = x[0].shape;
    std::vector<Ssa> results(is_backward ? 3 : 1,
                             {"", x[0].element, {shape[0], shape[2], shape[1], shape[3]}});
    if (!is_backward) results.push_back({"", "f32", {shape[0], shape[2], shape[1]}});
    results.push_back({"", "ui8", {0}});  // XLA sizes this workspace.
    results = text.op("custom_call", x, results,
                      fmt::format("call_target_name = \"__cudnn$fmhaSoftmax{}\", api_version = 2 : i32, "
                                  "backend_config = {:?}, operand_layouts = [{}], result_layouts = [{}]",
                                  is_backward ? "Backward" : "", call_config(x[0], is_backward),
                                  layouts_of(x, "3, 2, 1, 0"), layouts_of(results, "3, 1, 2, 0")),
                      "");
    results.pop_back();
    for (Ssa& result : results) {
      if (result.shape.size() == 4) result = text.transpose(result, {0, 2, 1, 3});
    }
    return results;
  });
}

}  // namespace

bool suits_fused_attention(const Node& node) {
  if (node.op != &kAttention && node.op != &kAttentionGradient) return false;
  const int64_t head_width =
      node.type.shape[2] / node.attribute.get<int64_t>() / (node.op == &kAttention ? 1 : 3);
  return (node.hints.bf16_inputs || node.hints.fp16_inputs) && head_width % 8 == 0 && head_width <= 128 &&
         node.type.shape[1] > 1;
}

Ssa lower_fused_attention(const Lowering& op) {
  Text& text = op.text;
  const std::vector<Ssa> factors = factors_of(op);
  const Shape& all = factors[0].shape;
  const auto heads = op.node.attribute.get<int64_t>();
  const Shape one{all[0], all[1], all[2] / 3};
  const Shape by_head{all[0], all[1], heads, one[2] / heads};
  std::vector<Ssa> inputs;
  for (int64_t part = 0; part < 3; ++part)
    inputs.push_back(text.reshape(text.slice(factors[0], {0, 0, part * one[2]}, {1, 1, 1}, one), by_head));
  const auto merged = [&](const Ssa& x) {
    return text.reshape(text.slice(x, {0, 0, 0, 0}, {1, 1, 1, 1}, by_head), one);
  };

  // For the gradient, the text has this call already.
  const std::vector<Ssa> forward = call_cudnn(text, inputs, false);
  if (op.node.op == &kAttention) return text.convert(merged(forward[0]), "f32");
  inputs.insert(inputs.end(), {forward[1], text.reshape(factors[1], by_head), forward[0]});
  std::vector<Ssa> gradients = call_cudnn(text, inputs, true);
  for (Ssa& gradient : gradients) gradient = merged(gradient);
  return text.convert(text.op("concatenate", gradients, factors[0].element, all, "dimension = 2 : i64"),
                      "f32");
}

}  // namespace gradus::xla
