#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "gradus/graph.h"

namespace gradus {

// Constants.

Value constant(const Graph& graph, const Tensor& value);
Value constant(const Graph& graph, std::initializer_list<float> values);
Value fill(const Graph& graph, const TensorType& type, double value);
Value zeros(const Graph& graph, const TensorType& type);
Value ones(const Graph& graph, const TensorType& type);
Value zeros_like(Value x);
Value ones_like(Value x);
/// `count` evenly spaced f32 numbers, both ends included.
Value linspace(const Graph& graph, double start, double stop, int64_t count);
/// start, start + step, ... up to but without stop.
Value range(const Graph& graph, double start, double stop, double step = 1, DType dtype = f32);

// Random numbers, new on each run that computes them. The sequence depends on the graph's seed and
// on `seed`; without one, on how many random operations the graph already holds.

struct UniformOptions {
  double low = 0;
  double high = 1;
  std::optional<uint64_t> seed;
};
struct NormalOptions {
  double mean = 0;
  double stddev = 1;
  std::optional<uint64_t> seed;
};
Value random_uniform(const Graph& graph, const Shape& shape, const UniformOptions& options = {});
Value random_normal(const Graph& graph, const Shape& shape, const NormalOptions& options = {});

// Element-wise arithmetic, which broadcasts as NumPy does. Types never change unasked.

Value operator+(const Operand& a, const Operand& b);
Value operator-(const Operand& a, const Operand& b);
Value operator*(const Operand& a, const Operand& b);
Value operator/(const Operand& a, const Operand& b);
Value operator-(const Input& x);
Value maximum(const Operand& a, const Operand& b);
Value minimum(const Operand& a, const Operand& b);

/// Comparisons give f32 ones and zeros.
Value less(const Operand& a, const Operand& b);
Value greater(const Operand& a, const Operand& b);
Value equal(const Operand& a, const Operand& b);
/// a where the f32 condition is above zero, and b elsewhere.
Value where(const Input& condition, const Operand& a, const Operand& b);

Value abs(const Input& x);
Value square(const Input& x);
Value sqrt(const Input& x);
Value exp(const Input& x);
Value expm1(const Input& x);
Value log(const Input& x);
Value sin(const Input& x);
Value cos(const Input& x);
Value tanh(const Input& x);
Value sigmoid(const Input& x);
Value relu(const Input& x);
Value relu6(const Input& x);
/// The exact one: x times the normal distribution function of x.
Value gelu(const Input& x);
Value silu(const Input& x);
Value hard_sigmoid(const Input& x);
Value hard_swish(const Input& x);
Value floor(const Input& x);
/// To i32, it rounds toward zero, saturates, and gives 0 for NaN.
Value cast(const Input& x, DType dtype);
Value stop_gradient(const Input& x);

// Shapes. Negative axes and positions count from the end.

using Axes = std::vector<int>;

/// Python's start:stop:step.
struct Range {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;
};

/// One size may be -1, for "the rest". An open batch must stay an axis of its own.
Value reshape(const Input& x, const Shape& shape);
/// [N, ...] to [N, the rest].
Value flatten(const Input& x);
Value broadcast_to(const Input& x, const Shape& shape);
Value transpose(const Input& x, const Axes& order);
/// One range for each leading axis: x[:3, ::2] is slice(x, {{.stop = 3}, {.step = 2}}).
Value slice(const Input& x, const std::vector<Range>& ranges);

// Reductions of f32 values over the given axes, or over all when none is given.

struct ReduceOptions {
  bool keep_dims = false;
};
Value sum(const Input& x, const Axes& axes = {}, ReduceOptions options = {});
Value mean(const Input& x, const Axes& axes = {}, ReduceOptions options = {});
Value max(const Input& x, const Axes& axes = {}, ReduceOptions options = {});
Value min(const Input& x, const Axes& axes = {}, ReduceOptions options = {});
/// The i32 position of the first maximum along the last axis; that axis's size where it holds NaN.
Value argmax(const Input& x);

// Matrices, and images, which are [N, H, W, C].

struct Size2d {
  Size2d(int64_t both) : height(both), width(both) {}
  Size2d(int64_t rows, int64_t columns) : height(rows), width(columns) {}
  bool operator==(const Size2d&) const = default;
  int64_t height, width;
};

struct Padding {
  Padding(int64_t all = 0) : Padding(all, all) {}
  Padding(int64_t rows, int64_t columns) : before(rows, columns), after(rows, columns) {}
  Padding(Size2d top_left, Size2d bottom_right) : before(top_left), after(bottom_right) {}
  bool operator==(const Padding&) const = default;
  Size2d before, after;
};

struct ConvOptions {
  Size2d stride = 1;
  Padding padding;
  Size2d dilation = 1;
  int64_t groups = 1;
  bool operator==(const ConvOptions&) const = default;
};

struct PoolOptions {
  Size2d kernel = 2;
  std::optional<Size2d> stride;  ///< By default the kernel.
  Padding padding;
};

/// [..., M, K] times [..., K, N]. The leading axes broadcast.
Value matmul(const Input& a, const Input& b);
/// The weight is [kernel height, kernel width, input channels / groups, output channels].
Value conv2d(const Input& x, const Input& weight, const ConvOptions& options = {});
Value max_pool(const Input& x, const PoolOptions& options = {});
/// Padding counts as zeros, as in PyTorch.
Value avg_pool(const Input& x, const PoolOptions& options = {});
/// [N, H, W, C] to [N, C].
Value global_avg_pool(const Input& x);

// Batch norm over the last axis of [N, ..., C].

struct Moments {
  Value mean;
  Value variance;
};

/// The mean and biased variance of each run of `group` examples, or of the whole batch for 0.
/// Both are [N, 1..., C]: every example holds the figures of its group.
Moments batch_moments(const Input& x, int64_t group = 0);
/// (x - mean) / sqrt(variance + epsilon) * weight + bias.
Value batch_norm(const Input& x, const Moments& moments, Value weight, Value bias, double epsilon = 1e-5);

// Transformers.

/// Standardizes x along its last axis, which `weight` and `bias` then scale and shift.
Value layer_norm(const Input& x, Value weight, Value bias, double epsilon = 1e-5);
/// Multi-head self-attention, from [N, tokens, 3 x D] to [N, tokens, D]. Each token holds its query, its key
/// and its value, each of which holds one head after another. A head gives softmax(q k^T / sqrt(D / heads))
/// v.
Value attention(const Input& qkv, int64_t heads);

// Classification, along the last axis.

Value softmax(const Input& logits);
Value log_softmax(const Input& logits);
Value one_hot(const Input& labels, int64_t classes);
/// The loss of each example, from logits [N, K] and i32 labels [N]. A label outside 0 to K - 1 gives NaN.
Value cross_entropy(const Input& logits, const Input& labels, double label_smoothing = 0);

}  // namespace gradus
