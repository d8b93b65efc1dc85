#include "base/normals.h"

#include <numbers>
#include <span>

#include "base/random.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/normals.cc"
#include <hwy/foreach_target.h>

// After that, so that each target gets its own.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradus::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The draws from position `first` on. It and their number are multiples of any vector's length.
void fill_normal(uint64_t key, uint64_t first, std::span<double> to) {
  constexpr hn::ScalableTag<double> kDoubles;
  constexpr hn::Rebind<uint32_t, decltype(kDoubles)> kWords;
  const auto word = [&](uint32_t value) { return hn::Set(kWords, value); };
  const auto number = [&](double value) { return hn::Set(kDoubles, value); };
  for (size_t i = 0; i < to.size(); i += hn::Lanes(kDoubles)) {
    auto x0 = hn::Iota(kWords, static_cast<uint32_t>(first + i));
    auto x1 = word(static_cast<uint32_t>((first + i) >> 32));
    const auto inject = [&](uint32_t a, uint32_t b) {
      x0 += word(a);
      x1 += word(b);
    };
    threefry_schedule(key, inject, [&](int bits) {
      x0 += x1;
      x1 = hn::RotateLeftSame(x1, bits) ^ x0;
    });
    const auto share = (hn::PromoteTo(kDoubles, x1) + number(1)) * number(0x1p-32);
    const auto angle = hn::PromoteTo(kDoubles, x0) * number(2 * std::numbers::pi * 0x1p-32);
    hn::StoreU(hn::Sqrt(number(-2) * hn::Log(kDoubles, share)) * hn::Cos(kDoubles, angle), kDoubles, &to[i]);
  }
}

}  // namespace gradus::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus {

HWY_EXPORT(fill_normal);
void Normals::draw_block() { HWY_DYNAMIC_DISPATCH(fill_normal)(key_, position_, block_); }

}  // namespace gradus
#endif
