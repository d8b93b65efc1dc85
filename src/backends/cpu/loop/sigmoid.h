#pragma once

#include <numbers>

namespace gradus::cpu {

/// sigmoid(x) = 1 / (1 + 2^n e^-r), where x = r - n ln 2 and |r| <= ln 2 / 2. That is several times as fast
/// as one built on exp, as 2^n is always a normal number. The interpreter and the JIT take the same steps.
struct SigmoidConstants {
  static constexpr float kLeast = -88;
  static constexpr float kMost = 80;
  /// Adding 1.5 * 2^23 rounds to a whole number, which then stands in the lowest bits: here n + 127.
  static constexpr float kMagic = 0x1.8p23F + 127;
  static constexpr float kMinusLog2E = -std::numbers::log2e_v<float>;
  static constexpr float kLn2High = 355.0F / 512;  ///< The first bits, whose product with n is exact.
  static constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  /// Of e^-r, from the highest power down.
  static constexpr float kSeries[] = {1.0F / 720, -1.0F / 120, 1.0F / 24, -1.0F / 6, 0.5F, -1.0F, 1.0F};
};

}  // namespace gradus::cpu
