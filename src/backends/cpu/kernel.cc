#include "backends/cpu/kernel.h"

#include <map>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/limits.h"
#include "backends/cpu/loop/loop.h"
#include "backends/cpu/loop/short_rows.h"
#include "base/error.h"
#include "ops/primitives.h"
#include "passes/epilogues.h"
#include "passes/overlap.h"

namespace gradus::cpu {
namespace {

Kernel convolution_kernel(const KernelRequest& request) {
  const Convolution conv = convolution_of(request);
  if (request.node().hints.bf16_inputs && conv.groups == 1)
    return bf16_hardware() == Bf16Hardware::tiles ? onednn_convolution_kernel(request)
                                                  : direct_kernel(request);
  if (suits_winograd(request.node(), conv)) return winograd_kernel(request);
  if (suits_depthwise(conv)) return depthwise_kernel(request);
  if (conv.groups == 1) return direct_kernel(request);
  return onednn_convolution_kernel(request);
}

}  // namespace

Kernel make_kernel(const KernelRequest& request) {
  if (request.step.stage) return stage_kernel(request);
  if (request.step.is_loop)
    return has_short_rows(request.program, request.step) ? short_rows_kernel(request) : loop_kernel(request);
  static const std::map<const OpDef*, Kernel (*)(const KernelRequest&)> kMakers{
      {&kTranspose, copy_kernel},
      {&kSlice, copy_kernel},
      {&kUnslice, copy_kernel},
      {&kKeyedUniform, random_kernel},
      {&kGroupSum, group_sum_kernel},
      {&kCovariance, covariance_kernel},
      {&kAllReduce, all_reduce_kernel},
      {&kStartAllReduce, all_reduce_kernel},
      {&kMatmul, matmul_kernel},
      {&kFusedMatmul, matmul_kernel},
      {&kAttention, attention_kernel},
      {&kAttentionGradient, attention_kernel},
      {&kLayerNorm, layer_norm_kernel},
      {&kLayerNormInputGradient, layer_norm_kernel},
      {&kLayerNormWeightGradient, layer_norm_kernel},
      {&kConv, convolution_kernel},
      {&kConvInputGradient, convolution_kernel},
      {&kConvWeightGradient, convolution_kernel},
      {&kAvgPool, pooling_kernel},
      {&kAvgUnpool, pooling_kernel},
      {&kPickAtMax, pooling_kernel},
      {&kPlaceAtMax, pooling_kernel}};
  const auto maker = kMakers.find(request.node().op);
  if (maker == kMakers.end()) throw error("cpu back end", "has no kernel for {}", request.node().op->name);
  return maker->second(request);
}

}  // namespace gradus::cpu
