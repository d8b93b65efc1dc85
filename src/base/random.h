#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

// Counter-based random numbers: a draw is a function of a key and a position, so it is the same
// whichever thread, process or resumed run asks for it.
namespace gradus {

/// The steps of Threefry-2x32-20 (Salmon et al., 2011) on two words, or two vectors of words, x0 and x1.
/// inject(a, b) adds a to x0 and b to x1; mix(bits) is x0 += x1, x1 = rotl(x1, bits) ^ x0.
template <class Word, class Inject, class Mix>
[[gnu::always_inline]] inline void threefry_schedule(const Word& low, const Word& high, Inject inject,
                                                     Mix mix) {
  constexpr std::array kRotations{13, 15, 26, 6, 17, 29, 16, 24};
  const std::array<Word, 3> keys{low, high, low ^ high ^ 0x1BD11BDAU};
  inject(low, high);
#pragma GCC unroll 20
  for (uint32_t round = 1; round <= 20; ++round) {
    mix(kRotations[(round - 1) % 8]);
    if (round % 4 == 0) inject(keys[round / 4 % 3], keys[(round / 4 + 1) % 3] + round / 4);
  }
}

template <class Inject, class Mix>
[[gnu::always_inline]] inline void threefry_schedule(uint64_t key, Inject inject, Mix mix) {
  threefry_schedule(static_cast<uint32_t>(key), static_cast<uint32_t>(key >> 32), inject, mix);
}

/// The 64 random bits at a position under a key. They also serve as the key of a sub-stream.
inline uint64_t threefry(uint64_t key, uint64_t position) {
  auto x0 = static_cast<uint32_t>(position);
  auto x1 = static_cast<uint32_t>(position >> 32);
  const auto inject = [&](uint32_t a, uint32_t b) {
    x0 += a;
    x1 += b;
  };
  threefry_schedule(key, inject, [&](int bits) {
    x0 += x1;
    x1 = std::rotl(x1, bits) ^ x0;
  });
  return uint64_t{x1} << 32 | x0;
}

/// The key of the sub-stream with this name.
uint64_t derive_key(uint64_t key, std::string_view name);

/// The draws under one key, in order.
class Random {
 public:
  explicit Random(uint64_t key) : key_(key) {}

  uint64_t bits() { return threefry(key_, position_++); }
  /// From low up to but without high.
  double uniform(double low = 0, double high = 1) {
    return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
  }
  /// From 0 to count - 1.
  int64_t below(int64_t count) { return static_cast<int64_t>(bits() % static_cast<uint64_t>(count)); }
  double normal();
  /// 0 to count - 1, shuffled.
  std::vector<int64_t> permutation(int64_t count);

 private:
  uint64_t key_;
  uint64_t position_ = 0;
};

}  // namespace gradus
