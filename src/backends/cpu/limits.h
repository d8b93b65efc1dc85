#pragma once

#include <string>

#include "base/thread_pool.h"

namespace gradus::cpu {

/// The best that the pool's threads reach together, to hold a kernel's metrics against.
struct Limits {
  std::string instruction_set;
  double flops_per_second = 0;  ///< Of a bare loop of fused multiply-adds.
  double bytes_per_second = 0;  ///< Read and written, in a pass over far more than the caches hold.
};

/// Takes about half a second.
Limits measure_limits(ThreadPool& pool);

/// From now on, our kernels use nothing beyond AVX2. oneDNN has ONEDNN_MAX_CPU_ISA for that.
void hold_to_avx2();

/// What any core's first-level data cache holds. It is not asked for: the cores of one CPU can differ in it,
/// and the order of sums must not depend on where a run starts.
inline constexpr int64_t kFirstLevelFloats = 8192;
/// What a core's second-level cache holds, within the range that the kernels are blocked for.
int64_t second_level_floats();

/// The floats in a vector of the instruction set in use.
int vector_lanes();

/// Whether the CPU can add vectors while its FMA units are busy, with instruction slots to spare. AMD's CPUs
/// with AVX-512 can. Held to AVX2 they need twice the instructions, and gain nothing.
bool has_idle_adders();

/// What the CPU has for multiplying in bf16: AVX512-BF16, or AMX as well. Held to AVX2, it has none.
enum class Bf16Hardware : uint8_t { none, vectors, tiles };
Bf16Hardware bf16_hardware();

/// What the kernels use here, such as "AVX-512, bf16".
std::string features();

}  // namespace gradus::cpu
