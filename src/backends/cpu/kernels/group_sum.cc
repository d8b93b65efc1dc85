#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/partition.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/group_sum.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {

Kernel make_group_sum(const KernelRequest& request) {
  const int64_t examples = request.output()[0];
  const int64_t length = element_count(request.output()) / examples;
  const int64_t asked = request.node().attribute.get<int64_t>();
  const int64_t group = asked > 0 ? std::min(asked, examples) : examples;

  const int64_t groups = ceil_div(examples, group);
  const Partition columns = Partition::up_to(length, grain_for(group), whole_lines(1));

  const auto run = [=](const Buffers& buffers) {
    buffers.pool.for_ranges(
        groups * columns.count(), grain_for(group * columns.size), [&](int64_t begin, int64_t end, int) {
          for (int64_t job = begin; job < end; ++job) {
            const int64_t first =
                job / columns.count() * group * length + columns.begin(job % columns.count());
            const int64_t last = std::min(examples * length, first + group * length);
            for_each_vector(columns.length(job % columns.count()), [&](int64_t i, auto lanes) {
              Vector total = zero();
              for (int64_t at = first; at < last; at += length)
                total += lanes.load(buffers.inputs[0] + at + i);
              for (int64_t at = first; at < last; at += length)
                lanes.store(total, buffers.outputs[0] + at + i);
            });
          }
        });
  };
  return {.run = run, .in_place = {{0, 0}}};
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::cpu {

HWY_EXPORT(make_group_sum);
Kernel group_sum_kernel(const KernelRequest& request) {
  return HWY_DYNAMIC_DISPATCH(make_group_sum)(request);
}

}  // namespace gradus::cpu
#endif
