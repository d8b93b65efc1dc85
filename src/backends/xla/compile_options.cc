#include "backends/xla/compile_options.h"

#include <cstdint>

// The numbers are those of the fields in XLA's compile_options.proto.
namespace gradus::xla {
namespace {

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string field(uint64_t number, int64_t value) { return varint(number << 3) + varint(value); }

std::string field(uint64_t number, std::string_view bytes) {
  return varint(number << 3 | 2) + varint(bytes.size()) + std::string(bytes);
}

}  // namespace

std::string compile_options(int devices, std::span<const std::string_view> flags_off) {
  // device_ordinal, num_replicas, num_partitions; use_spmd_partitioning, use_shardy_partitioner
  std::string build = field(1, -1) + field(4, 1) + field(5, devices);
  if (devices > 1) build += field(6, 1) + field(19, 1);
  // executable_build_options, compile_portable_executable; env_option_overrides, each with a bool_field
  std::string options = field(3, build) + field(4, devices == 1 ? 1 : 0);
  for (const std::string_view flag : flags_off)
    options += field(7, field(1, flag) + field(2, field(2, int64_t{0})));
  return options;
}

}  // namespace gradus::xla
