#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "gradus/ops.h"

// Hypercomplex numbers as channels. A tensor with C channels of N components is a real one with C x N, in
// which component a of channel c lies at c * N + a. What treats each component alone needs no change.
namespace gradus {

struct Algebra {
  struct Term {
    int sign;
    int64_t component;
  };
  /// Component a times component b.
  Term product(int64_t a, int64_t b) const;

  std::string_view name;
  int64_t components;
  std::string_view table;
};

/// The first is the real numbers.
std::span<const Algebra> algebras();

/// From a kernel [..., inputs, outputs x N] to the real one [..., inputs x N, outputs x N] that computes
/// x w, with the input on the left.
Value real_kernel(const Algebra& algebra, Value kernel);

/// The p of "norm_2" or "norm_inf". Nothing unless it is from 0.1 to 1000, or infinite.
std::optional<double> norm_order(std::string_view conversion);
/// Real channels from those of the algebra: by "basic", "concat", "max_pool", "avg_pool" or a norm.
Value from_algebra(const Algebra& algebra, Value x, std::string_view conversion);

}  // namespace gradus
