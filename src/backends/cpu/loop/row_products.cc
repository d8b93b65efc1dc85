#include "backends/cpu/loop/row_products.h"

#include <algorithm>

#include "backends/cpu/kernels/paired_product.h"
#include "backends/cpu/limits.h"
#include "backends/cpu/loop/geometry.h"
#include "ops/convolution.h"
#include "ops/primitives.h"

namespace gradus::cpu {
namespace {

constexpr int64_t kFewestBlockRows = 4 * kProductRows;

/// Its filters are read for each block, and so have to stay in cache.
bool is_row_product(const Program& program, const Step& step) {
  if (step.stage || step.is_loop) return false;
  const Node& node = program.nodes[step.outputs[0]];
  if ((node.op != &kConv && node.op != &kConvInputGradient) || node.hints.bf16_inputs) return false;
  const Convolution conv(node, program.shape(step.inputs[0]), program.shape(step.inputs[1]));
  return conv.is_pointwise() && element_count(conv.w) <= second_level_floats() / 4 &&
         !suits_pairing(element_count(conv.y) / conv.y[3], conv.x[3], conv.y[3]);
}

/// Whether the step is a loop whose rows are pixels, with enough of them in a plane.
bool loops_over_pixels(const Program& program, const Step& step) {
  if (!step.is_loop || step.shape.size() != 4) return false;
  const Geometry geometry(program, step);
  return geometry.columns == step.shape[3] && geometry.columns <= kWidestTile &&
         geometry.rows >= kFewestBlockRows;
}

bool has(const std::vector<int>& ids, int id) { return std::ranges::count(ids, id) > 0; }

}  // namespace

std::vector<Step> fuse_row_products(const Program& program, const std::vector<Step>& steps) {
  std::vector<int> reads(program.nodes.size());
  for (const Step& step : steps) {
    for (const int id : step.inputs) ++reads[storage_of(program, id)];
  }
  for (const int id : program.results()) ++reads[storage_of(program, id)];

  std::vector<Step> fused;
  for (size_t time = 0; time < steps.size(); ++time) {
    const Step& loop = steps[time];
    Step whole = loop;
    const auto is_handed_over = [&](int id) { return reads[id] == 1 && program.shape(id) == loop.shape; };
    const auto is_large = [&](int id) {
      return 8 * element_count(program.shape(id)) > element_count(loop.shape);
    };
    if (loops_over_pixels(program, loop)) {
      // Small steps may lie between a product and its epilogue. It is then computed after them.
      const auto before = std::ranges::find_if(fused.rbegin(), fused.rend(), [&](const Step& step) {
        return std::ranges::any_of(step.outputs, is_large);
      });
      if (before != fused.rend() && is_row_product(program, *before) &&
          has(loop.inputs, before->outputs[0]) && is_handed_over(before->outputs[0])) {
        std::ranges::replace(whole.inputs, before->outputs[0], before->inputs[0]);
        whole.inputs.push_back(before->inputs[1]);
        whole.parts = {*before, loop};
        fused.erase(std::next(before).base());
      }
      // A product that widens is left for its own epilogue.
      const Step& after = steps[std::min(time + 1, steps.size() - 1)];
      if (is_row_product(program, after) && has(loop.outputs, after.inputs[0]) &&
          is_handed_over(after.inputs[0]) && !has(loop.outputs, storage_of(program, after.inputs[1])) &&
          program.shape(after.outputs[0])[3] < loop.shape[3]) {
        std::ranges::replace(whole.outputs, after.inputs[0], after.outputs[0]);
        whole.inputs.push_back(after.inputs[1]);
        if (whole.parts.empty()) whole.parts = {loop};
        whole.parts.push_back(steps[++time]);
      }
    }
    fused.push_back(std::move(whole));
  }
  return fused;
}

const Step& loop_of(const Step& step) {
  return step.parts.empty() ? step : *std::ranges::find(step.parts, true, &Step::is_loop);
}

RowProducts::RowProducts(const KernelRequest& request) {
  const Program& program = request.program;
  const Step& step = request.step;
  const Step& loop = loop_of(step);
  const int64_t channels = step.parts.empty() ? 1 : loop.shape[3];
  inputs_ = std::ssize(loop.inputs);
  block_rows_ =
      std::max(kFirstLevelFloats * 3 / 4 / channels / kProductRows * kProductRows, kFewestBlockRows);
  block_floats_ = whole_lines(block_rows_ * channels);
  const auto position = [](const std::vector<int>& ids, int id) {
    return std::ranges::find(ids, id) - ids.begin();
  };
  for (const Step& part : step.parts) {
    if (part.is_loop) continue;
    const int64_t depth = program.shape(part.inputs[0])[3];
    const int64_t columns = program.shape(part.outputs[0])[3];
    const int64_t tensor = &part < &loop ? position(loop.inputs, part.outputs[0])
                                         : inputs_ + position(loop.outputs, part.inputs[0]);
    const bool backward = program.nodes[part.outputs[0]].op == &kConvInputGradient;
    const Panels panels(depth, columns);
    const PackedWeights filters(request, static_cast<int>(inputs_ + std::ssize(products_)), "direct",
                                panels.size, [=](const float* weights, float* packed, ThreadPool&) {
                                  panels.pack(weights, backward ? 1 : columns, backward ? depth : 1, depth,
                                              columns, packed);
                                });
    products_.push_back({depth, columns, panels, tensor, filters, packed_floats_});
    packed_floats_ += filters.workspace_floats();
  }
}

bool RowProducts::holds(int64_t tensor) const {
  return std::ranges::count(products_, tensor, &Use::tensor) > 0;
}

void RowProducts::pack(const Buffers& buffers) const {
  for (const Use& use : products_) use.filters.pack(buffers, buffers.workspace + use.place);
}

void RowProducts::begin_block(const Buffers& buffers, int64_t first, int64_t rows, float* scratch,
                              float** slots) const {
  for (const Use& use : products_) {
    slots[use.tensor] = scratch;
    if (use.tensor < inputs_)
      use.multiply_rows(buffers, buffers.inputs[use.tensor] + first * use.depth, rows, scratch);
    scratch += block_floats_;
  }
}

void RowProducts::end_block(const Buffers& buffers, int64_t first, int64_t rows, float* const* slots) const {
  if (const Use& use = products_.back(); use.tensor >= inputs_)
    use.multiply_rows(buffers, slots[use.tensor], rows,
                      buffers.outputs[use.tensor - inputs_] + first * use.columns);
}

void RowProducts::Use::multiply_rows(const Buffers& buffers, const float* from, int64_t rows,
                                     float* to) const {
  multiply({rows, columns, depth, from, depth, 1, filters.data(buffers.workspace + place), panels.panel,
            panels.width, to, columns});
}

}  // namespace gradus::cpu
