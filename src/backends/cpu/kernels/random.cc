#include <cstring>

#include "backends/cpu/kernels/kernels.h"
#include "base/random.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/random.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<uint32_t> kWords;
using Words = hn::Vec<decltype(kWords)>;

/// The numbers from position `first` on under a key, as kKeyedUniform defines them.
void fill_uniform(uint64_t key, int64_t first, int64_t count, float* to) {
  const auto all = [](uint32_t word) { return hn::Set(kWords, word); };
  for_each_vector(count, [&](int64_t i, auto lanes) {
    Words x0 = hn::Iota(kWords, static_cast<uint32_t>(first + i));
    Words x1 = all(static_cast<uint32_t>((first + i) >> 32));
    const auto inject = [&](uint32_t a, uint32_t b) {
      x0 += all(a);
      x1 += all(b);
    };
    threefry_schedule(key, inject, [&](int bits) {
      x0 += x1;
      x1 = hn::RotateLeftSame(x1, bits) ^ x0;
    });
    lanes.store(hn::ConvertTo(kFloats, hn::BitCast(kInts, hn::ShiftRight<8>(x0))) * splat(0x1p-24F), to + i);
  });
}

}  // namespace

Kernel make_random(const KernelRequest& request) {
  const uint64_t seed = request.node().attribute.get<uint64_t>();
  const int64_t rows = request.input()[0];
  const int64_t length = element_count(request.output()) / rows;
  const int64_t chunks = ceil_div(length, kJobElements);

  const auto run = [=](const Buffers& buffers) {
    buffers.pool.for_ranges(rows * chunks, grain_for(8 * length), [&](int64_t begin, int64_t end, int) {
      for (int64_t job = begin; job < end; ++job) {
        const int64_t row = job / chunks;
        const int64_t first = job % chunks * kJobElements;
        uint64_t pair = 0;
        std::memcpy(&pair, buffers.inputs[0] + 2 * row, sizeof(pair));
        fill_uniform(threefry(seed, pair), first, std::min(kJobElements, length - first),
                     buffers.outputs[0] + row * length + first);
      }
    });
  };
  return {.run = run};
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::cpu {

HWY_EXPORT(make_random);
Kernel random_kernel(const KernelRequest& request) { return HWY_DYNAMIC_DISPATCH(make_random)(request); }

}  // namespace gradus::cpu
#endif
