#include "net/mpi/launch.h"

#include <utility>

#include "base/environment.h"
#include "base/text.h"

namespace gradus {

Launch Launch::from_environment() {
  const auto number_in = [](const char* variable) {
    return parse_integer(environment_variable(variable).value_or("")).value_or(-1);
  };
  // Open MPI's; MPICH's; and those of srun, which a batch script by itself lacks.
  for (const auto& [rank_name, size_name] :
       {std::pair{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, std::pair{"PMI_RANK", "PMI_SIZE"},
        std::pair{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    const int64_t rank = number_in(rank_name);
    const int64_t size = number_in(size_name);
    if (rank >= 0 && rank < size && size <= INT32_MAX)
      return {static_cast<int>(rank), static_cast<int>(size)};
  }
  return {};
}

}  // namespace gradus
