#include "base/messages.h"
#include "base/signals.h"
#include "cli/commands.h"
#include "net/mpi/job.h"
#include "settings/run_config.h"

namespace gradus {

namespace {

/// A rank that a signal ended here would take the leader with it, which may still be exporting.
void leave() {
  const DeferredSignals deferred;
  leave_job();
}

}  // namespace

Launch launch_of(const Settings& settings) {
  return RunConfig(settings).mpi.enabled ? Launch::from_environment() : Launch();
}

void on_all_ranks(const Settings& settings, const std::function<void(const Ranks&)>& work) {
  const Launch launch = launch_of(settings);
  if (launch.size == 1) return work({});
  if (launch.rank > 0) silence_warnings();
  const auto mpi = RunConfig(settings).mpi;
  const Ranks ranks(join_job(launch, mpi.library, mpi.timeout_seconds));
  if (const std::string theirs = ranks.from_leader(std::string(version())); theirs != version()) {
    throw error("rank 0", "runs gradus {}, and this one {}", theirs, version())
        .fix("install the same version on every host");
  }
  try {
    work(ranks);
  } catch (const Stopped&) {
    leave();
    throw;
  }
  leave();
}

}  // namespace gradus
