#include <array>
#include <cmath>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/partition.h"
#include "backends/cpu/kernels/rows.h"

namespace gradus::cpu {
namespace {

/// A job is one head of one example. It packs the head's keys and values, and takes a block of queries at a
/// time past them, so only that block's scores exist. The gradient computes them again.
class Attention {
 public:
  Attention(const Shape& qkv, int64_t heads)
      : examples_(qkv[0]),
        tokens_(qkv[1]),
        width_(qkv[2] / 3),
        heads_(heads),
        features_(width_ / heads),
        pitch_(whole_lines(tokens_)),
        scale_(1 / std::sqrt(static_cast<float>(features_))),
        blocks_(Partition::up_to(tokens_, kBlockRows, kProductRows)),
        by_feature_(features_, tokens_),
        by_token_(tokens_, features_),
        part_(whole_lines(std::max({by_feature_.size, by_token_.size, blocks_.size * pitch_}))) {}

  int64_t jobs() const { return examples_ * heads_; }
  int64_t scratch_floats(bool for_gradient) const { return (for_gradient ? 7 : 3) * part_; }

  void forward(int64_t job, const float* qkv, float* y, float* scratch) const {
    const float* q = qkv + head_offset(job, 3 * width_);
    std::array ahead{next_head(job, qkv, 3, 1), next_head(job, y, 1, 1)};
    y += head_offset(job, width_);
    const Factor keys = pack_transposed(q + width_, scratch);
    const Factor values = pack(q + 2 * width_, 3 * width_, scratch + part_);
    const Factor queries{q, 3 * width_};
    float* const weights = scratch + 2 * part_;
    for (int64_t block = 0; block < blocks_.count(); ++block) {
      const Rows rows{blocks_.length(block), tokens_, pitch_};
      compare(rows, queries, blocks_.begin(block), keys, weights, ahead);
      softmax_rows(rows, scale_, weights);
      mix(rows, weights, values, y + blocks_.begin(block) * width_, width_);
    }
  }

  void backward(int64_t job, const float* qkv, const float* dy, float* dqkv, float* scratch) const {
    const float* q = qkv + head_offset(job, 3 * width_);
    float* dq = dqkv + head_offset(job, 3 * width_);
    std::array ahead{next_head(job, qkv, 3, 2), next_head(job, dy, 1, 2), next_head(job, dqkv, 3, 2)};
    const Factor transposed_keys = pack_transposed(q + width_, scratch);
    const Factor transposed_values = pack_transposed(q + 2 * width_, scratch + part_);
    const Factor keys = pack(q + width_, 3 * width_, scratch + 2 * part_);
    const Factor queries = pack(q, 3 * width_, scratch + 3 * part_);
    const Factor doutput = pack(dy + head_offset(job, width_), width_, scratch + 4 * part_);
    float* const weights = scratch + 5 * part_;
    float* const dscores = scratch + 6 * part_;
    for (int64_t block = 0; block < blocks_.count(); ++block) {
      const int64_t first = blocks_.begin(block);
      const Rows rows{blocks_.length(block), tokens_, pitch_};
      compare(rows, queries, first, transposed_keys, weights, ahead);
      softmax_rows(rows, scale_, weights);
      add_transposed(rows, weights, doutput, first, dq + 2 * width_);
      compare(rows, doutput, first, transposed_values, dscores, ahead);
      softmax_gradient_rows(rows, scale_, weights, dscores);
      mix(rows, dscores, keys, dq + first * 3 * width_, 3 * width_);
      add_transposed(rows, dscores, queries, first, dq + width_);
    }
  }

 private:
  static constexpr int64_t kBlockRows = 12 * kProductRows;

  /// A head's part of a tensor, with its packed copy.
  struct Factor {
    const float* source;
    int64_t pitch;  // Of the source's tokens.
    const float* packed;
  };

  int64_t head_offset(int64_t job, int64_t pitch) const {
    return job / heads_ * tokens_ * pitch + job % heads_ * features_;
  }

  /// Fetches the next job's part of a tensor that has `parts` widths for each token, during so many
  /// comparisons of all tokens.
  Prefetcher next_head(int64_t job, const float* tensor, int64_t parts, int64_t comparisons) const {
    if (job + 1 == jobs()) return {};
    return {tensor + head_offset(job + 1, parts * width_), width_, parts * tokens_, features_,
            comparisons * tiles_in(tokens_, tokens_)};
  }

  Factor pack(const float* source, int64_t pitch, float* to) const {
    by_token_.pack(source, pitch, 1, tokens_, features_, to);
    return {source, pitch, to};
  }

  Factor pack_transposed(const float* source, float* to) const {
    by_feature_.pack(source, 1, 3 * width_, features_, tokens_, to);
    return {source, 3 * width_, to};
  }

  /// scores = a[first:] b^T
  void compare(const Rows& rows, const Factor& a, int64_t first, const Factor& b, float* scores,
               std::span<Prefetcher> ahead) const {
    multiply(Product{rows.count, tokens_, features_, a.source + first * a.pitch, a.pitch, 1, b.packed,
                     by_feature_.panel, by_feature_.width, scores, pitch_, false, ahead});
  }

  /// c = scores b
  void mix(const Rows& rows, const float* scores, const Factor& b, float* c, int64_t c_pitch) const {
    multiply(Product{rows.count, features_, tokens_, scores, pitch_, 1, b.packed, by_token_.panel,
                     by_token_.width, c, c_pitch});
  }

  /// c += scores^T b[first:], for a part of dqkv that the first block starts.
  void add_transposed(const Rows& rows, const float* scores, const Factor& b, int64_t first, float* c) const {
    multiply(Product{tokens_, features_, rows.count, scores, 1, pitch_, b.packed + by_token_.offset(first, 0),
                     by_token_.panel, by_token_.width, c, 3 * width_, first > 0});
  }

  int64_t examples_, tokens_, width_, heads_, features_;
  int64_t pitch_;  // Of the rows of scores.
  float scale_;
  Partition blocks_;
  Panels by_feature_, by_token_;
  int64_t part_;  // The floats of each buffer in the scratch.
};

}  // namespace

Kernel attention_kernel(const KernelRequest& request) {
  const auto heads = request.node().attribute.get<int64_t>();
  const bool is_gradient = request.node().op == &kAttentionGradient;
  const Attention attention(request.input(), heads);
  const int64_t scratch = attention.scratch_floats(is_gradient);
  const auto run = [=](const Buffers& buffers) {
    buffers.pool.for_each(attention.jobs(), [&](int64_t job, int thread) {
      float* const own = buffers.workspace + thread * scratch;
      if (is_gradient)
        return attention.backward(job, buffers.inputs[0], buffers.inputs[1], buffers.outputs[0], own);
      attention.forward(job, buffers.inputs[0], buffers.outputs[0], own);
    });
  };
  return {.workspace_floats = request.threads * scratch, .run = run};
}

}  // namespace gradus::cpu
