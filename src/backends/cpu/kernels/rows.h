#pragma once

#include <cstdint>

// What norms and transformers do to each row of a matrix. All of it runs on one thread, on rows that are in
// cache.

namespace gradus::cpu {

/// `count` rows of `length` floats, which start `pitch` floats apart.
struct Rows {
  int64_t count, length, pitch = length;
};

/// x = softmax(scale * x), for a positive scale.
void softmax_rows(const Rows& rows, float scale, float* x);
/// Turns the gradient at y = softmax(scale * x) into that at x.
void softmax_gradient_rows(const Rows& rows, float scale, const float* y, float* gradient);

void layer_norm_rows(const Rows& rows, float epsilon, const float* x, const float* weight, const float* bias,
                     float* y);
void layer_norm_input_gradient_rows(const Rows& rows, float epsilon, const float* x, const float* dy,
                                    const float* weight, float* dx);
/// Adds to `dweight`.
void layer_norm_weight_gradient_rows(const Rows& rows, float epsilon, const float* x, const float* dy,
                                     float* dweight);

/// y = (x - centre) * scale, where the centre is one row.
void centre_rows(const Rows& rows, const float* x, const float* centre, float scale, float* y);

/// c = gelu(c + bias) * scale + residual, without the steps that are not set.
struct Epilogue {
  bool is_empty() const { return bias == nullptr && !has_gelu && scale == nullptr && residual == nullptr; }
  /// For the part of c that starts `offset` floats into it, in this column.
  Epilogue from(int64_t offset, int64_t column) const {
    const auto moved = [](const float* start, int64_t by) { return start == nullptr ? nullptr : start + by; };
    return {moved(bias, column), has_gelu, moved(scale, column), moved(residual, offset)};
  }

  const float* bias = nullptr;
  bool has_gelu = false;
  const float* scale = nullptr;
  const float* residual = nullptr;  ///< It has the layout of c.
};

void apply_epilogue(const Rows& rows, const Epilogue& epilogue, float* c);

}  // namespace gradus::cpu
