#include "nn/whitening.h"

#include <algorithm>
#include <cmath>

#include "base/shape.h"
#include "nn/scope.h"
#include "ops/normalization.h"

// Everything here has the axes [examples, pixels, row, column, channels]. A vector is one row.
namespace gradus {
namespace {

constexpr int kPixels = 1;
constexpr int kColumn = 3;

/// The matrix [rows, columns, channels] with these entries in each channel.
Tensor matrix(int64_t rows, int64_t columns, int64_t channels,
              const std::function<double(int64_t row, int64_t column)>& entry) {
  Tensor tensor({f32, {rows, columns, channels}});
  for (int64_t i = 0; i < rows * columns; ++i) {
    std::ranges::fill(tensor.values().subspan(i * channels, channels),
                      static_cast<float>(entry(i / columns, i % columns)));
  }
  return tensor;
}

Tensor diagonal(int64_t n, int64_t channels, double value) {
  return matrix(n, n, channels, [=](int64_t row, int64_t column) { return row == column ? value : 0; });
}

Value identity(const Graph& graph, int64_t n) { return constant(graph, diagonal(n, 1, 1)); }

Value row_of(Value matrices, int64_t row) { return slice(matrices, {{}, {}, {row, row + 1}}); }
Value column_of(Value matrices, int64_t column) {
  return slice(matrices, {{}, {}, {}, {column, column + 1}});
}
Value entry_of(Value matrices, int64_t row, int64_t column) {
  return slice(matrices, {{}, {}, {row, row + 1}, {column, column + 1}});
}

/// A row as a column, or a column as a row.
Value turned(Value vectors) {
  return reshape(vectors, {vectors.dim(0), vectors.dim(1), vectors.dim(3), vectors.dim(2), vectors.dim(4)});
}

/// The rows A v.
Value applied(Value matrices, Value vectors) {
  return turned(sum(matrices * vectors, {kColumn}, {.keep_dims = true}));
}

Value product(Value a, Value b) {
  Value result = column_of(a, 0) * row_of(b, 0);
  for (int64_t k = 1; k < a.dim(kColumn); ++k) result = result + column_of(a, k) * row_of(b, k);
  return result;
}

/// The mean over the pixels and over each example's group.
Value group_mean(Value x, int64_t group) {
  return batch_moments(reshape(mean(x, {kPixels}), {x.dim(0), -1}), group).mean;
}

/// G [1, 1, n, n, C], which starts as I / sqrt(n).
Value symmetric_weight(const Scope& scope, int64_t n, int64_t channels) {
  const int64_t entries = n * (n + 1) / 2;
  const auto place = [](int64_t row, int64_t column) {
    return std::max(row, column) * (std::max(row, column) + 1) / 2 + std::min(row, column);
  };
  const Value triangle = scope.parameter(
      "weight", {entries * channels},
      [=](const TensorType& type, uint64_t) {
        Tensor tensor(type);
        for (int64_t i = 0; i < n; ++i) {
          std::ranges::fill(tensor.values().subspan(place(i, i) * channels, channels),
                            static_cast<float>(1 / std::sqrt(n)));
        }
        return tensor;
      },
      Role::norm);
  const Tensor picks = matrix(n * n, entries, 1,
                              [&](int64_t i, int64_t entry) { return place(i / n, i % n) == entry ? 1 : 0; });
  return reshape(sum(constant(scope.graph(), picks) * reshape(triangle, {entries, channels}), {1}),
                 {1, 1, n, n, channels});
}

}  // namespace

Value whitening_matrix(Value covariance, double epsilon) {
  // The floors act only where rounding has taken a determinant or a pivot below what it can be.
  const int64_t n = covariance.dim(kColumn);
  const Value unit = identity(covariance.graph(), n);
  if (n == 2) {
    const Value rr = entry_of(covariance, 0, 0);
    const Value ii = entry_of(covariance, 1, 1);
    const Value s = sqrt(maximum(rr * ii - square(entry_of(covariance, 1, 0)), epsilon * (rr + ii) / 4));
    return ((rr + ii + s) * unit - covariance) / (s * sqrt(rr + ii + 2 * s));
  }
  // Gaussian elimination: the steps that take V = L L^T to L^T take I to the inverse of L.
  Value rest = covariance;
  Value inverse = broadcast_to(unit, covariance.shape());
  for (int64_t j = 0; j < n; ++j) {
    const auto rows_where = [&](auto holds) {
      return constant(covariance.graph(),
                      matrix(n, 1, 1, [&](int64_t row, int64_t) { return holds(row, j) ? 1 : 0; }));
    };
    const Value pivot = maximum(entry_of(rest, j, j), epsilon / 2);
    const Value shares = column_of(rest, j) * rows_where(std::greater()) / pivot;
    const Value scales = rows_where(std::not_equal_to()) + rows_where(std::equal_to()) / sqrt(pivot);
    inverse = (inverse - shares * row_of(inverse, j)) * scales;
    rest = rest - shares * row_of(rest, j);
  }
  return inverse;
}

Value whitening_norm(const Scope& scope, Value x, int64_t n, const BatchNormLayer& layer) {
  const int64_t channels = x.dim(-1) / n;
  const Value weight = symmetric_weight(scope, n, channels);
  const Value bias = scope.parameter("bias", {x.dim(-1)}, init::zeros(), Role::norm);
  const Variable running_mean = scope.state("running_mean", {f32, {1, n, channels}}, init::zeros());
  const Variable running_covariance =
      scope.state("running_covariance", {f32, {n, n, channels}},
                  [=](const TensorType&, uint64_t) { return diagonal(n, channels, 1 / std::sqrt(n)); });

  const Axes swap_last{0, 1, 2, 4, 3};
  const Value vectors = transpose(reshape(x, {x.dim(0), -1, 1, channels, n}), swap_last);
  Value centred = vectors - running_mean;
  Value covariance = reshape(running_covariance, {1, 1, n, n, channels});
  if (measures_batch(scope)) {
    const int64_t group = scope.options().norm_group;
    const auto measured = [&](Value batch_stats, Variable running, Value added) {
      const Shape shape{x.dim(0), 1, running.dim(0), n, channels};
      const Value result = reshape(group_mean(batch_stats, group), shape) + added;
      ScopeTree::of(scope).track({running, result, layer.momentum});
      return result;
    };
    centred = vectors - measured(vectors, running_mean, constant(x.graph(), 0.0));
    covariance =
        measured(turned(centred) * centred, running_covariance, identity(x.graph(), n) * layer.epsilon);
  }
  const Value y = applied(product(weight, whitening_matrix(covariance, layer.epsilon)), centred);
  return reshape(transpose(y, swap_last), x.shape()) + bias;
}

}  // namespace gradus
