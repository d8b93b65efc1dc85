#pragma once

#include "base/thread_pool.h"
#include "gradus/session.h"
#include "runtime/profile.h"

namespace gradus {

/// What a back end shares with whoever opens it.
struct BackendResources {
  std::shared_ptr<ThreadPool> pool;  ///< The caller may use it between runs.
  std::shared_ptr<Profile> profile = std::make_shared<Profile>();
  /// What a run may use beside its variables and feeds. One that needs more computes some tensors twice.
  int64_t working_limit = INT64_MAX;
  int processes = 1;  ///< Of the run.
  int rank_on_host = 0;
};

std::shared_ptr<Backend> cpu_backend_on(const BackendResources& resources);

}  // namespace gradus
