#pragma once

#include "backends/cpu/kernel.h"
#include "backends/cpu/kernels/product.h"
#include "backends/cpu/packed_weights.h"

// A loop can be the epilogue of a 1 x 1 convolution or of its input gradient, and the prologue of another.
// They then take turns on blocks of a few pixels, and what they hand each other stays in the first-level
// cache.
namespace gradus::cpu {

/// Fuses each loop with a product that only it reads, and with one that alone reads a result of the loop. In
/// the fused step, the first product's input takes the place of its result, and the last one's result takes
/// the place of its input. Their filters are added to the inputs.
std::vector<Step> fuse_row_products(const Program& program, const std::vector<Step>& steps);

/// The loop among a step's parts, or else the step itself.
const Step& loop_of(const Step& step);

/// The products of such a step. The loop's tensors are numbered as its slots are.
class RowProducts {
 public:
  explicit RowProducts(const KernelRequest& request);

  bool empty() const { return products_.empty(); }
  /// Whether a tensor of the loop exists only a block at a time.
  bool holds(int64_t tensor) const;
  int64_t block_rows() const { return block_rows_; }
  int64_t packed_floats() const { return packed_floats_; }
  int64_t scratch_floats() const { return std::ssize(products_) * block_floats_; }

  /// Packs the filters into the start of the workspace.
  void pack(const Buffers& buffers) const;
  /// For so many rows from the first: points the slots to a thread's scratch, and computes the loop's input.
  void begin_block(const Buffers& buffers, int64_t first, int64_t rows, float* scratch, float** slots) const;
  /// Multiplies the loop's output.
  void end_block(const Buffers& buffers, int64_t first, int64_t rows, float* const* slots) const;

 private:
  struct Use {
    void multiply_rows(const Buffers& buffers, const float* from, int64_t rows, float* to) const;

    int64_t depth, columns;
    Panels panels;
    int64_t tensor;
    PackedWeights filters;
    int64_t place;  // Of the filters in the workspace.
  };

  int64_t inputs_, block_rows_, block_floats_, packed_floats_ = 0;
  std::vector<Use> products_;
};

}  // namespace gradus::cpu
