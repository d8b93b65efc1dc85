#include "net/mpi/launch.h"

#include <unistd.h>

#include <fstream>

#include "base/environment.h"
#include "base/text.h"

namespace gradus {
namespace {

int64_t number_in(const char* variable) {
  return parse_integer(environment_variable(variable).value_or("")).value_or(-1);
}

/// Whether this process was started from the shell of `srun --pty`, and has only inherited its variables.
/// The tasks of an srun inside that shell inherit SLURM_PTY_PORT too, but have PMIx and no terminal.
bool is_in_slurm_shell() {
  return environment_variable("SLURM_PTY_PORT") && number_in("SLURM_PROCID") == 0 &&
         number_in("SLURM_TASK_PID") != getpid() &&
         (!environment_variable("PMIX_RANK") || std::ifstream("/dev/tty").is_open());
}

std::optional<Launch> launch_in(const char* rank_name, const char* size_name) {
  const int64_t rank = number_in(rank_name);
  const int64_t size = number_in(size_name);
  if (rank < 0 || rank >= size || size > INT32_MAX) return std::nullopt;
  return Launch{static_cast<int>(rank), static_cast<int>(size)};
}

}  // namespace

Launch Launch::from_environment() {
  if (const auto open_mpi = launch_in("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")) return *open_mpi;
  if (is_in_slurm_shell()) return {};
  if (const auto mpich = launch_in("PMI_RANK", "PMI_SIZE")) return *mpich;
  return launch_in("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")
      .value_or(Launch());  // A batch script lacks the second.
}

}  // namespace gradus
