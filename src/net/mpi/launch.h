#pragma once

namespace gradus {

/// What a launcher such as mpirun or srun has told this process. Reading it loads nothing.
struct Launch {
  static Launch from_environment();

  int rank = 0;
  int size = 1;
};

}  // namespace gradus
