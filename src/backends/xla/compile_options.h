#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gradus::xla {

/// XLA's flags that change results. With the first, a maximum loses a NaN. With the second, a dense layer
/// goes on using its first weights. With the third, a rounding may be left out.
inline constexpr std::array<std::string_view, 3> kUnsoundFlags{
    "xla_cpu_enable_fast_min_max", "xla_cpu_use_xnnpack", "xla_allow_excess_precision"};

struct CompileOptions {
  /// As XLA's CompileOptionsProto.
  std::string serialized() const;

  int devices = 1;    ///< With one, the result runs on any device.
  int tuned_on = -1;  ///< The number of the device on which XLA times its kernels.
  std::vector<std::string_view> flags_off;
  std::optional<std::string> cuda_folder;  ///< With ptxas and libdevice.
};

}  // namespace gradus::xla
