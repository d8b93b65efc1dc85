#include "base/signals.h"
#include "cli/commands.h"
#include "net/mpi/job.h"

namespace gradus {

void on_all_ranks(const Settings& settings, const std::function<void(const Ranks&)>& work) {
  const Launch launch = Launch::from_environment();
  if (launch.size == 1) return work({});
  const Ranks ranks(join_job(launch, settings.find<std::string>("mpi.library"),
                             settings.get<double>("mpi.timeout_seconds")));
  if (const std::string theirs = ranks.from_leader(GRADUS_VERSION); theirs != GRADUS_VERSION) {
    throw error("rank 0", "runs gradus {}, and this one {}", theirs, GRADUS_VERSION)
        .fix("install the same version on every host");
  }
  try {
    work(ranks);
  } catch (const Stopped&) {
    leave_job();
    throw;
  }
  leave_job();
}

}  // namespace gradus
