#pragma once

#include "backends/xla/client.h"
#include "base/thread_pool.h"
#include "gradus/session.h"

namespace gradus {
namespace xla {

/// Any one of a client's devices, or its first few.
struct Devices {
  std::shared_ptr<Client> client;
  int first = 0;
  int count = 1;
};

}  // namespace xla

/// Compiles each program to one XLA module. The variables stay on each device. The pool packs batches of
/// images into bytes: where that loses nothing, or with `quantizes_images` always.
std::shared_ptr<Backend> xla_backend(const xla::Devices& devices,
                                     std::shared_ptr<ThreadPool> pool = std::make_shared<ThreadPool>(1),
                                     bool quantizes_images = false);

}  // namespace gradus
