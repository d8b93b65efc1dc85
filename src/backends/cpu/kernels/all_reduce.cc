#include "ops/all_reduce.h"

#include <algorithm>

#include "backends/cpu/kernels/kernels.h"
#include "passes/overlap.h"

namespace gradus::cpu {

Kernel all_reduce_kernel(const KernelRequest& request) {
  const auto exchange = request.node().attribute.get<Exchange>();
  const bool starts = request.node().op == &kStartAllReduce;
  const int64_t count = element_count(request.output());

  const auto run = [=](const Buffers& buffers) {
    const bool is_wanted = *buffers.inputs[1] != 0;
    if (is_wanted && exchange.overlaps && !starts) exchange.ranks->finish_sums();
    const std::span values(buffers.outputs[0], count);
    if (buffers.inputs[0] != values.data()) std::copy_n(buffers.inputs[0], count, values.data());
    if (is_wanted && starts) exchange.ranks->start_sum(values);
    if (is_wanted && !exchange.overlaps) exchange.ranks->sum(values);
  };
  return {.run = run, .in_place = {{0, 0}}};
}

}  // namespace gradus::cpu
