#include "backends/cpu/limits.h"
#include "cli/commands.h"

namespace gradus {

// CMake writes these.
extern const char* const kCommit;
extern const char* const kLibraries;

std::string_view version() { return GRADUS_VERSION; }

void print_version() {
  fmt::println("gradus {}\ncommit:    {}\ncpu:       {}\nlibraries: {}", version(), kCommit, cpu::features(),
               kLibraries);
}

}  // namespace gradus
