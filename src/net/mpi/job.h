#pragma once

#include <optional>

#include "base/communicator.h"
#include "net/mpi/launch.h"

// A process joins at most one job in its life, as MPI demands.
namespace gradus {

/// Loads MPI, and waits for the launcher's other processes. If one is still missing after so many seconds, it
/// says so and ends this one, since that wait cannot be left. From then on, a rank that hangs for as long
/// ends the job.
std::shared_ptr<Communicator> join_job(const Launch& launch, const std::optional<std::string>& library,
                                       double timeout_seconds);

/// Waits until all ranks have come here.
void leave_job();

/// Ends all ranks with that status. It returns only if this process is in no job.
void abort_job(int status);

}  // namespace gradus
