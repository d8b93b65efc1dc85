#include <cmath>
#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/partition.h"
#include "backends/cpu/kernels/rows.h"

namespace gradus::cpu {

// A block of pixels is centred in cache and multiplied with itself. Each share of an image's pixels has a sum
// of its own.
Kernel covariance_kernel(const KernelRequest& request) {
  constexpr int64_t kBlockPixels = 128;
  const int64_t images = request.input()[0];
  const int64_t pixels = request.input()[1] * request.input()[2];
  const int64_t channels = request.input()[3];
  const Partition shares = Partition::into(pixels, ceil_div(request.threads, images), kBlockPixels);
  const int64_t sum_floats = whole_lines(channels * channels);
  const int64_t all_sums = images * shares.count() * sum_floats;
  const int64_t block_floats = whole_lines(kBlockPixels * channels);
  const float scale = 1 / std::sqrt(static_cast<float>(pixels));

  const auto run = [=](const Buffers& buffers) {
    buffers.pool.for_each(images * shares.count(), [&](int64_t job, int thread) {
      const int64_t image = job / shares.count();
      const int64_t begin = shares.begin(job % shares.count());
      const int64_t end = shares.end(job % shares.count());
      float* block = buffers.workspace + all_sums + thread * block_floats;
      for (int64_t first = begin; first < end; first += kBlockPixels) {
        const int64_t count = std::min(kBlockPixels, end - first);
        centre_rows({count, channels}, buffers.inputs[0] + (image * pixels + first) * channels,
                    buffers.inputs[1] + image * channels, scale, block);
        multiply({channels, channels, count, block, 1, channels, block, panel_width(), channels,
                  buffers.workspace + job * sum_floats, channels, first > begin});
      }
    });
    for (int64_t image = 0; image < images; ++image) {
      add_up(buffers.workspace + image * shares.count() * sum_floats, shares.count(), channels * channels,
             buffers.outputs[0] + image * channels * channels, buffers.pool);
    }
  };
  return {.workspace_floats = all_sums + request.threads * block_floats, .run = run};
}

}  // namespace gradus::cpu
