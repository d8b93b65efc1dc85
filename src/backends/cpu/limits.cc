#include "backends/cpu/limits.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/shape.h"
#include "base/stopwatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/limits.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {
namespace {

constexpr int kChains = 12;  // Enough independent sums to hide the latency of two FMA units.
constexpr int64_t kRounds = 1 << 22;
constexpr int64_t kStreamed = 1 << 26;

void multiply_and_add(float* data) {
  Vector sums[kChains];
  for (int i = 0; i < kChains; ++i) sums[i] = load(data + i * kLanes);
  const Vector factor = load(data + kChains * kLanes);
  for (int64_t round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = hn::MulAdd(sum, factor, factor);
  }
  for (int i = 0; i < kChains; ++i) store(sums[i], data + i * kLanes);
}

template <class Work>
double best_rate(int64_t amount, Work work) {
  double best = 0;
  for (int round = 0; round < 10; ++round) {
    const Stopwatch watch;
    work();
    best = std::max(best, static_cast<double>(amount) / watch.seconds());
  }
  return best;
}

}  // namespace

std::string target_name() { return HWY_TARGET == HWY_AVX3 ? "AVX-512" : hwy::TargetName(HWY_TARGET); }

int target_lanes() { return kLanes; }

Limits measure_on_target(ThreadPool& pool) {
  const Memory memory(kStreamed * sizeof(float));
  auto* data = reinterpret_cast<float*>(memory.data());
  const auto compute = [&] {
    pool.for_each(pool.size(), [&](int64_t job, int) { multiply_and_add(data + job * 1024); });
  };
  const auto stream = [&] {
    pool.for_ranges(kStreamed, 1 << 18, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; i += kLanes) store(load(data + i) + splat(1), data + i);
    });
  };
  return {target_name(), best_rate(2 * kLanes * kChains * kRounds * pool.size(), compute),
          best_rate(2 * memory.size(), stream)};
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::cpu {

void hold_to_avx2() { hwy::DisableTargets(HWY_AVX2 - 1); }  // Better targets have lower bits.

HWY_EXPORT(target_name);
std::string features() {
  constexpr std::array kBf16{"", ", bf16", ", bf16 with AMX"};
  return HWY_DYNAMIC_DISPATCH(target_name)() + kBf16[static_cast<size_t>(bf16_hardware())];
}

int64_t second_level_floats() {
  static const int64_t kBytes = std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10, 1 << 20);
  return kBytes / kElementBytes;
}

HWY_EXPORT(target_lanes);
int vector_lanes() { return HWY_DYNAMIC_DISPATCH(target_lanes)(); }

bool has_idle_adders() {
#if HWY_ARCH_X86
  return __builtin_cpu_is("amd") && HWY_DYNAMIC_DISPATCH(target_name)() == "AVX-512";
#else
  return false;
#endif
}

HWY_EXPORT(measure_on_target);
Limits measure_limits(ThreadPool& pool) { return HWY_DYNAMIC_DISPATCH(measure_on_target)(pool); }

}  // namespace gradus::cpu
#endif
