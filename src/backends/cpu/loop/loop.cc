#include "backends/cpu/loop/loop.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/cpu/loop/code.h"
#include "backends/cpu/loop/fold.h"
#include "backends/cpu/loop/geometry.h"
#include "backends/cpu/loop/jit.h"
#include "backends/cpu/loop/row_products.h"
#include "ops/primitives.h"

namespace gradus::cpu {
namespace {

/// A smaller loop is not worth compiling.
constexpr int64_t kFewestCompiled = 2048;

/// table[i] = row[i % width], for each i below count.
void repeat(const float* row, int64_t width, float* table, int64_t count) {
  int64_t filled = std::min(width, count);
  std::memcpy(table, row, filled * sizeof(float));
  for (; filled < count; filled *= 2)
    std::memcpy(table + filled, table, std::min(filled, count - filled) * sizeof(float));
}

/// A plane is cut into tiles, and each tile is a job. A tile's reductions go to partial results in the
/// workspace, which are then folded in order.
class Loop {
 public:
  explicit Loop(const KernelRequest& request)
      : inputs_(std::ssize(loop_of(request.step).inputs)),
        geometry_(request.program, loop_of(request.step)),
        products_(request),
        shared_floats_(products_.packed_floats()),
        scratch_floats_(products_.scratch_floats()) {
    width_ = std::min(geometry_.columns, kWidestTile);
    // Each tile has sums of its own to fold, so tiles are tall as long as each thread has several.
    const int64_t all_rows = element_count(geometry_.planes) * geometry_.rows;
    const int64_t tall =
        std::clamp<int64_t>(request.threads == 1 ? all_rows : all_rows / 4 / request.threads, 16, 256);
    height_ = ceil_div(geometry_.rows, ceil_div(geometry_.rows, std::max(grain_for(width_), tall)));
    if (!products_.empty()) height_ = std::min(geometry_.rows, round_up(height_, kProductRows));
    across_ = ceil_div(geometry_.columns, width_);
    down_ = ceil_div(geometry_.rows, height_);
    tiles_ = element_count(geometry_.planes) * down_ * across_;

    std::vector<Cursor> cursors;
    cursors.reserve(geometry_.accesses.size());
    for (const Geometry::Access& access : geometry_.accesses) cursors.push_back(add_tensor(access));
    code_ = generate_code(request.program, loop_of(request.step), cursors);
    std::erase_if(code_.in_place, [&](std::pair<int, int> pair) {
      return products_.holds(inputs_ + pair.first) || products_.holds(pair.second);
    });
    if (element_count(request.step.shape) >= kFewestCompiled)
      compiled_ = CompiledLoop::compile(code_, geometry_.columns);
    temporaries_ = scratch_floats_;
    scratch_floats_ += (code_.slot_count - std::ssize(tensors_)) * kLongestStrip;
    bound_ = std::exchange(
        scratch_floats_, scratch_floats_ + whole_lines(static_cast<int64_t>(code_.instructions.size() *
                                                                            sizeof(Bound) / sizeof(float))));
    slots_stride_ = round_up(code_.slot_count, kCacheLine);
    slots_.resize(slots_stride_ * request.threads);
  }

  const Code& code() const { return code_; }
  bool is_compiled() const { return compiled_ != nullptr; }
  int64_t workspace_floats(int threads) const { return shared_floats_ + threads * scratch_floats_; }

  void operator()(const Buffers& buffers) {
    products_.pack(buffers);
    buffers.pool.for_ranges(tiles_, grain_for(height_ * width_), [&](int64_t begin, int64_t end, int thread) {
      float* scratch = buffers.workspace + shared_floats_ + thread * scratch_floats_;
      float** slots = &slots_[thread * slots_stride_];
      for (int64_t i = 0; i < code_.slot_count - std::ssize(tensors_); ++i) {
        slots[tensors_.size() + i] = scratch + temporaries_ + i * kLongestStrip;
      }
      for (int64_t index = begin; index < end; ++index) run_tile(tile_at(index), buffers, scratch, slots);
    });
    for (int64_t i = inputs_; i < std::ssize(tensors_); ++i) {
      if (tensors_[i].partials >= 0) fold_partials(i, buffers);
    }
  }

 private:
  struct TensorUse {
    Geometry::Access access;
    Cursor cursor = Cursor::stream;

    int64_t table = 0;      // Its place in a thread's scratch, unless it is a stream.
    int64_t partials = -1;  // A reduction's place in the workspace, unless each tile has its own results.
    Fold fold;
  };
  struct Tile {
    int64_t index, plane, row, rows, column, columns;
  };

  Cursor add_tensor(const Geometry::Access& access) {
    const bool reduces = access.reduction != nullptr;
    TensorUse use{.access = access, .fold = {access.reduction == &kMax}};
    const int64_t row = use.access.has_columns ? width_ : 1;
    if (reduces || !use.access.has_columns || (use.access.row_stride == 0 && geometry_.rows > 1)) {
      use.cursor = use.access.has_columns ? Cursor::periodic : Cursor::fixed;
      use.table = std::exchange(scratch_floats_, scratch_floats_ + whole_lines(row - 1 + kLongestStrip));
    }
    if (reduces && use.access.size != tiles_ * row) {
      use.partials = std::exchange(shared_floats_, shared_floats_ + whole_lines(tiles_ * row));
    }
    return tensors_.emplace_back(use).cursor;
  }

  Tile tile_at(int64_t index) const {
    const int64_t row = index / across_ % down_ * height_;
    const int64_t column = index % across_ * width_;
    return {index,  index / (across_ * down_),
            row,    std::min(height_, geometry_.rows - row),
            column, std::min(width_, geometry_.columns - column)};
  }

  /// The tile's first element in tensor i.
  float* corner(const Tile& tile, int64_t i, const Buffers& buffers) const {
    const Geometry::Access& access = tensors_[i].access;
    return (i < inputs_ ? buffers.inputs[i] : buffers.outputs[i - inputs_]) +
           access.floats(strided_offset(tile.plane, geometry_.planes, access.plane_strides) +
                         tile.row * access.row_stride + (access.has_columns ? tile.column : 0));
  }

  float* partial(const Tile& tile, const TensorUse& use, const Buffers& buffers) const {
    return buffers.workspace + use.partials + tile.index * (use.access.has_columns ? width_ : 1);
  }

  static int64_t row_of(const Tile& tile, const TensorUse& use) {
    return use.access.has_columns ? tile.columns : 1;
  }

  /// The floats of a table or of a sum in a thread's scratch.
  int64_t table_size(const Tile& tile, const TensorUse& use) const {
    if (compiled_ && use.access.has_columns) return tile.columns;
    return std::min(tile.rows * tile.columns, row_of(tile, use) - 1 + kLongestStrip);
  }

  void run_tile(const Tile& tile, const Buffers& buffers, float* scratch, float** slots) const {
    for (int64_t i = 0; i < std::ssize(tensors_); ++i) {
      const TensorUse& use = tensors_[i];
      if (products_.holds(i)) continue;
      const bool stays = use.cursor == Cursor::stream || (compiled_ && i < inputs_);
      slots[i] = stays ? corner(tile, i, buffers) : scratch + use.table;
      if (stays) continue;
      if (i < inputs_) {
        repeat(corner(tile, i, buffers), row_of(tile, use), slots[i], table_size(tile, use));
      } else {
        std::fill_n(slots[i], table_size(tile, use), use.fold.identity());
      }
    }
    if (products_.empty()) {
      run_rows(tile, scratch, slots);
    } else {
      run_blocks(tile, buffers, scratch, slots);
    }
    for (int64_t i = inputs_; i < std::ssize(tensors_); ++i) {
      const TensorUse& use = tensors_[i];
      if (use.cursor == Cursor::stream) continue;
      float* result = use.partials >= 0 ? partial(tile, use, buffers) : corner(tile, i, buffers);
      std::fill_n(result, row_of(tile, use), use.fold.identity());
      use.fold(slots[i], table_size(tile, use), result, row_of(tile, use));
    }
  }

  /// Takes turns with the products.
  void run_blocks(const Tile& tile, const Buffers& buffers, float* scratch, float** slots) const {
    Tile block = tile;
    for (; block.row < tile.row + tile.rows; block.row += block.rows) {
      block.rows = std::min(products_.block_rows(), tile.row + tile.rows - block.row);
      const int64_t first = tile.plane * geometry_.rows + block.row;
      products_.begin_block(buffers, first, block.rows, scratch, slots);
      run_rows(block, scratch, slots);
      products_.end_block(buffers, first, block.rows, slots);
      for (size_t i = 0; i < tensors_.size(); ++i) {
        if (tensors_[i].cursor == Cursor::stream)
          slots[i] += tensors_[i].access.floats(block.rows * block.columns);
      }
    }
  }

  void run_rows(const Tile& tile, float* scratch, float** slots) const {
    if (compiled_) return compiled_->run(slots, tile.rows, tile.columns);
    const std::span bound(reinterpret_cast<Bound*>(scratch + bound_), code_.instructions.size());
    // Whole rows follow each other in memory, and are one run.
    const int64_t runs = across_ == 1 ? 1 : tile.rows;
    for (int64_t run = 0; run < runs; ++run) {
      for (int64_t i = 0; i < std::ssize(tensors_) && run > 0; ++i) {
        if (tensors_[i].cursor == Cursor::stream) slots[i] += tensors_[i].access.floats(geometry_.columns);
      }
      bind_slots(code_, slots, bound);
      run_code(bound, tile.rows * tile.columns / runs, tile.columns);
    }
  }

  void fold_partials(int64_t i, const Buffers& buffers) const {
    const TensorUse& use = tensors_[i];
    std::fill_n(buffers.outputs[i - inputs_], use.access.size, use.fold.identity());
    const int64_t width = use.access.has_columns ? width_ : 1;
    buffers.pool.for_ranges(width, whole_lines(grain_for(tiles_)), [&](int64_t begin, int64_t end, int) {
      for (int64_t index = 0; index < tiles_; ++index) {
        const Tile tile = tile_at(index);
        const int64_t count = std::min(end, row_of(tile, use)) - begin;
        if (count > 0)
          use.fold(partial(tile, use, buffers) + begin, count, corner(tile, i, buffers) + begin, count);
      }
    });
  }

  int64_t inputs_;
  Geometry geometry_;
  RowProducts products_;
  int64_t height_, width_, down_, across_, tiles_;
  std::vector<TensorUse> tensors_;
  Code code_;
  std::shared_ptr<const CompiledLoop> compiled_;
  int64_t shared_floats_;  // Packed filters and partial results. Each thread's scratch follows them.
  int64_t scratch_floats_;
  int64_t temporaries_ = 0;  // Like the bound code, a place in a thread's scratch.
  int64_t bound_ = 0;
  int64_t slots_stride_ = 0;
  std::vector<float*> slots_;  // Each thread's slot addresses.
};

}  // namespace

Kernel loop_kernel(const KernelRequest& request) {
  const Loop loop(request);
  return {fmt::format("{} instructions{}", loop.code().instructions.size(),
                      loop.is_compiled() ? "" : ", interpreted"),
          loop.workspace_floats(request.threads), loop, loop.code().in_place};
}

}  // namespace gradus::cpu
