#pragma once

#include "backends/xla/client.h"
#include "base/thread_pool.h"
#include "gradus/session.h"

namespace gradus {

/// Compiles each program to one XLA module, for the first so many of the client's devices. The variables stay
/// on each of them. The pool packs batches.
std::shared_ptr<Backend> xla_backend(std::shared_ptr<xla::Client> client, int devices = 1,
                                     std::shared_ptr<ThreadPool> pool = std::make_shared<ThreadPool>(1));

}  // namespace gradus
