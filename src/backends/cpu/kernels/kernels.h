#pragma once

#include "backends/cpu/kernel.h"
#include "ops/convolution.h"
#include "ops/matmul.h"

// The kernels of the ops that do not fuse, by the file that holds them.
namespace gradus::cpu {

Kernel all_reduce_kernel(const KernelRequest& request);
Kernel attention_kernel(const KernelRequest& request);
Kernel copy_kernel(const KernelRequest& request);
Kernel covariance_kernel(const KernelRequest& request);
Kernel group_sum_kernel(const KernelRequest& request);
Kernel layer_norm_kernel(const KernelRequest& request);
Kernel matmul_kernel(const KernelRequest& request);
Kernel pooling_kernel(const KernelRequest& request);
Kernel random_kernel(const KernelRequest& request);
Kernel stage_kernel(const KernelRequest& request);

/// The product of a matmul step, without its epilogue.
Kernel onednn_matmul_kernel(const KernelRequest& request, const Matmul& matmul);

// Each convolution kernel serves all three ops.
inline Convolution convolution_of(const KernelRequest& request) {
  return {request.node(), request.input(0), request.input(1)};
}

/// Windows of 2 x 2 to 4 x 4 at stride 1, with under half of the multiplications. It is in winograd/.
Kernel winograd_kernel(const KernelRequest& request);
bool suits_winograd(const Node& node, const Convolution& conv);

/// Any window, for one group.
Kernel direct_kernel(const KernelRequest& request);

/// One filter for each channel, 3, 5 or 7 wide, at stride 1 or 2.
Kernel depthwise_kernel(const KernelRequest& request);
bool suits_depthwise(const Convolution& conv);
inline constexpr int64_t kTallestDepthwise = 7;

/// Any convolution at all.
Kernel onednn_convolution_kernel(const KernelRequest& request);

}  // namespace gradus::cpu
