#include "cli/commands.h"
#include "train/setup/device.h"

namespace gradus {

void devices_command(Arguments& arguments) {
  for (const std::string& line : list_devices(RunConfig(take_settings(arguments).finish())))
    fmt::println("{}", line);
}

}  // namespace gradus
