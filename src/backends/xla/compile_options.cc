#include "backends/xla/compile_options.h"

#include "backends/xla/compile_options.pb.h"

namespace gradus::xla {

std::string CompileOptions::serialized() const {
  proto::CompileOptions options;
  options.set_compile_portable_executable(devices == 1);
  proto::CompileOptions::Build& build = *options.mutable_executable_build_options();
  build.set_device_ordinal(tuned_on);
  build.set_num_replicas(1);
  build.set_num_partitions(devices);
  build.set_use_spmd_partitioning(devices > 1);
  build.set_use_shardy_partitioner(devices > 1);
  const auto value_of = [&](std::string_view flag) {
    proto::CompileOptions::NamedOverride& entry = *options.add_env_option_overrides();
    entry.set_key(flag);
    return entry.mutable_value();
  };
  for (const std::string_view flag : flags_off) value_of(flag)->set_bool_field(false);
  if (cuda_folder) value_of("xla_gpu_cuda_data_dir")->set_string_field(*cuda_folder);
  return options.SerializeAsString();
}

}  // namespace gradus::xla
