#include "backends/cpu/winograd/polyphase.h"

#include <optional>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/paired_product.h"
#include "backends/cpu/winograd/transforms.h"
#include "ops/primitives.h"

namespace gradus::cpu {
namespace {

/// The same convolution on blocks of pixels. Where the padding is odd, the filters get a tap of zeros in
/// front, so that each window starts with a block.
Convolution on_blocks(Convolution conv) {
  const Size2d before = conv.window.padding.before;
  const Size2d taps{ceil_div(conv.w[0] + before.height % 2, 2), ceil_div(conv.w[1] + before.width % 2, 2)};
  const Size2d lead{ceil_div(before.height, 2), ceil_div(before.width, 2)};
  conv.x = {conv.x[0], conv.x[1] / 2, conv.x[2] / 2, 4 * conv.x[3]};
  conv.w = {taps.height, taps.width, conv.x[3], conv.y[3]};
  const Size2d after{conv.y[1] + taps.height - 1 - conv.x[1] - lead.height,
                     conv.y[2] + taps.width - 1 - conv.x[2] - lead.width};
  conv.window = {taps, 1, {lead, after}};
  return conv;
}

/// Compares the two ways by their multiplications, with what else Winograd's method does counted as such.
bool gains_by_phases(const Node& node, const Convolution& conv) {
  constexpr int64_t kForEachChannel = 8;   // To transform it at one point of one tile.
  constexpr int64_t kTilesForFilters = 8;  // To transform the filters is like multiplying so many tiles.
  const bool applies =
      conv.window.stride == 2 && conv.window.dilation == 1 && conv.x[1] % 2 == 0 && conv.x[2] % 2 == 0;
  const int64_t pixels = element_count(conv.y) / conv.y[3];
  if (!applies || conv.groups > 1 || node.hints.bf16_inputs || suits_pairing(pixels, conv.x[3], conv.y[3]))
    return false;
  const Convolution blocks = on_blocks(conv);
  if (!suits_winograd(node, blocks) || (node.op == &kConv && !node.hints.noise)) return false;

  const Grid grid =
      Transforms::large_tiles(blocks.w[0]).grid(node.op == &kConvInputGradient ? blocks.x : blocks.y);
  const Grid::Rows rows = grid.rows(0, grid.tiles());
  const int64_t filters = blocks.x[3] * blocks.y[3];
  int64_t work = grid.points() * kTilesForFilters * filters;
  for (int64_t point = 0; point < grid.points(); ++point)
    work += grid.at_point(rows, point) * (filters + kForEachChannel * (blocks.x[3] + blocks.y[3]));
  // The direct method's long products run nearer to the peak.
  return 5 * work < 4 * pixels * element_count(conv.w);
}

class Rearranger {
 public:
  Rearranger(const Convolution& conv, std::vector<Node>& nodes)
      : conv_(conv), blocks_(on_blocks(conv)), nodes_(nodes) {}

  int convolve(Node node) {
    node.attribute = Attribute::of(ConvOptions{.padding = blocks_.window.padding});
    const Shape& x = conv_.x;
    const int64_t taps = blocks_.w[0];
    const Shape even_filters{2 * taps, 2 * taps, conv_.w[2], conv_.w[3]};
    const Size2d before = conv_.window.padding.before;
    const Attribute where =
        Attribute::of(SliceSpec{{before.height % 2, before.width % 2, 0, 0}, {1, 1, 1, 1}});
    const int64_t two_taps = 2 * conv_.w[2] * conv_.w[3];

    if (node.op != &kConvInputGradient)
      node.inputs[0] = swap_middle(node.inputs[0], {x[0], x[1] / 2, 2, x[2] / 2, 2 * x[3]}, blocks_.x);
    if (node.op != &kConvWeightGradient)
      node.inputs[1] = swap_middle(add(kUnslice, node.inputs[1], even_filters, where),
                                   {1, taps, 2, taps, two_taps}, blocks_.w);
    if (node.op == &kConv) return append(nodes_, std::move(node));
    if (node.op == &kConvInputGradient) {
      node.type.shape = blocks_.x;
      return swap_middle(append(nodes_, std::move(node)), {x[0], x[1] / 2, x[2] / 2, 2, 2 * x[3]}, x);
    }
    node.type.shape = blocks_.w;
    return add(kSlice,
               swap_middle(append(nodes_, std::move(node)), {1, taps, taps, 2, two_taps}, even_filters),
               conv_.w, where);
  }

 private:
  int add(const OpDef& op, int input, const Shape& shape, Attribute attribute = {}) {
    return append(nodes_,
                  {.op = &op, .inputs = {input}, .type = {f32, shape}, .attribute = std::move(attribute)});
  }

  /// Views a tensor with five axes, exchanges the third and the fourth, and views that as `result`.
  int swap_middle(int id, Shape axes, const Shape& result) {
    const int viewed = add(kReshape, id, axes);
    std::swap(axes[2], axes[3]);
    return add(kReshape, add(kTranspose, viewed, axes, Attribute::of(Axes{0, 1, 3, 2, 4})), result);
  }

  Convolution conv_, blocks_;
  std::vector<Node>& nodes_;
};

}  // namespace

Program split_phases(const Program& program) {
  return rewrite(program, [](int, Node node, std::vector<Node>& nodes) {
    if (node.op != &kConv && node.op != &kConvInputGradient && node.op != &kConvWeightGradient)
      return append(nodes, std::move(node));
    const Convolution conv(node, nodes[node.inputs[0]].type.shape, nodes[node.inputs[1]].type.shape);
    return gains_by_phases(node, conv) ? Rearranger(conv, nodes).convolve(std::move(node))
                                       : append(nodes, std::move(node));
  });
}

}  // namespace gradus::cpu
