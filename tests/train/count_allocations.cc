#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>

#include "data/sources/sources.h"
#include "settings/reader.h"
#include "train/resolve/resolve.h"
#include "train/run/experiment.h"

#ifndef __SANITIZE_ADDRESS__  // Which has an allocator of its own.

namespace {
std::atomic<int64_t> allocations = 0;
}  // namespace

// Every way to the heap, from gradus or from a library, ends in one of these.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name)
extern "C" {
void* __libc_malloc(size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) {
  ++allocations;
  return __libc_malloc(size);
}
void* aligned_alloc(size_t alignment, size_t size) {
  ++allocations;
  return __libc_memalign(alignment, size);
}
int posix_memalign(void** memory, size_t alignment, size_t size) {
  *memory = aligned_alloc(alignment, size);
  return 0;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name)

namespace gradus {
namespace {

int64_t allocations_in_steps(const std::map<std::string, std::string>& overrides) {
  SettingsReader reader;
  reader.read_override("threads", "2");
  reader.read_override("batch_size", "16");
  for (const auto& [key, value] : overrides) reader.read_override(key, value);
  const int64_t at_start = allocations;
  const Resolved resolved = resolve_dry_run(reader.finish());
  Experiment run(resolved.config, resolved.data);
  EXPECT_GT(allocations, at_start) << "the count does not work";

  int64_t before = 0;
  for (int64_t step = 0; step < 8; ++step) {
    if (step == 2) before = allocations;
    const Position at = run.timeline.at(step);
    run.learner.start(run.train_loader.load(at.epoch, at.first, at.count), at);
    run.learner.finish(1);
  }
  return allocations - before;
}

TEST(Step, AllocatesNothing) {
  EXPECT_EQ(allocations_in_steps({{"model.name", "mnist_cnn"}, {"model.dropout", "0.1"}}), 0);
  EXPECT_EQ(allocations_in_steps({{"model.name", "resnet20"},
                                  {"optimizer", "{name: adamw, clip_norm: 1}"},
                                  {"gradient_accumulation_steps", "2"},
                                  {"ema.decay", "0.99"},
                                  {"data.train_transforms", "[{pad: 2}, {random_crop: 28}, flip]"}}),
            0);
  EXPECT_EQ(
      allocations_in_steps({{"data.train_transforms",
                             "[{random_resized_crop: 32}, {rotate: 10}, {translate: 0.1}, trivial_augment, "
                             "{color_jitter: {hue: 0.1}}, {cutout: 4}, random_erasing]"}}),
      0);
}

}  // namespace
}  // namespace gradus

#endif
