#pragma once

#include "gradus/ops.h"

// Padding, and joining and splitting along the last axis.
namespace gradus {

/// Zeros of this shape, with x from `start` on.
Value pad_to(Value x, const Shape& shape, const Shape& start);
/// Zeros after x along each axis, up to this shape.
inline Value pad_end(Value x, const Shape& shape) { return pad_to(x, shape, Shape(shape.size(), 0)); }
Value pad_channels(const Input& x, int64_t before, int64_t after);
/// The parts side by side. Their other axes must be equal.
Value concatenate(const Values& parts);

/// Channel c of part a becomes channel c * stride + a. Where there is no part, there are zeros.
Value interleave(const Values& parts, int64_t stride);
/// The `stride` parts that interleave to x.
Values deinterleave(const Input& x, int64_t stride);

}  // namespace gradus
