#include "base/normals.h"

#include <bit>
#include <cmath>
#include <numbers>
#include <span>

#include "base/random.h"

// The C library's log and cos take one number at a time. These series have no branch, so a loop over them
// is compiled to vectors, and gives the same bits with any instruction set.
namespace gradus {
namespace {

constexpr int kTerms = 10;  // Enough for a double.

/// x = 2^e m, with m within a factor of sqrt(2) of 1. ln m = 2 (s + s^3/3 + ...), for s = (m - 1) / (m + 1).
[[gnu::always_inline]] inline double logarithm(double x) {
  const auto bits = std::bit_cast<uint64_t>(x);
  const int32_t e =
      static_cast<int32_t>((bits - std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2)) >> 32) >> 20;
  const auto m = std::bit_cast<double>(bits - (static_cast<uint64_t>(e) << 52));
  const double s = (m - 1) / (m + 1);
  double sum = 0;
  for (int k = kTerms; k >= 0; --k) sum = sum * (s * s) + 1.0 / (2 * k + 1);
  return e * std::numbers::ln2 + 2 * s * sum;
}

/// cos(2 pi t) = sin(a) = a - a^3/3! + ..., for a = 2 pi (1/4 - |t|) and |t| <= 1/2.
[[gnu::always_inline]] inline double cosine_of_turns(double t) {
  const double a = 2 * std::numbers::pi * (0.25 - std::abs(t));
  double sum = 1;
  for (int k = kTerms; k > 0; --k) sum = 1 - sum * (a * a * (1.0 / (2 * k * (2 * k + 1))));
  return a * sum;
}

/// The draws from position `first` on.
[[gnu::target_clones("avx512f", "avx2", "default")]] void fill_normal(uint64_t key, uint64_t first,
                                                                      std::span<double> to) {
  for (size_t i = 0; i < to.size(); ++i) {
    const uint64_t bits = threefry(key, first + i);
    const double share = (static_cast<uint32_t>(bits >> 32) + 1.0) * 0x1p-32;
    to[i] = std::sqrt(-2 * logarithm(share)) * cosine_of_turns(static_cast<int32_t>(bits) * 0x1p-32);
  }
}

}  // namespace

void Normals::draw_block() { fill_normal(key_, position_, block_); }

}  // namespace gradus
