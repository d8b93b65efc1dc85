#include "backends/xla/compile_options.h"

#include "backends/xla/compile_options.pb.h"

namespace gradus::xla {

std::string compile_options(int devices, std::span<const std::string_view> flags_off) {
  proto::CompileOptions options;
  options.set_compile_portable_executable(devices == 1);
  proto::CompileOptions::Build& build = *options.mutable_executable_build_options();
  build.set_device_ordinal(-1);
  build.set_num_replicas(1);
  build.set_num_partitions(devices);
  build.set_use_spmd_partitioning(devices > 1);
  build.set_use_shardy_partitioner(devices > 1);
  for (const std::string_view flag : flags_off) {
    proto::CompileOptions::NamedOverride& entry = *options.add_env_option_overrides();
    entry.set_key(flag);
    entry.mutable_value()->set_bool_field(false);
  }
  return options.SerializeAsString();
}

}  // namespace gradus::xla
