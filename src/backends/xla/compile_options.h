#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

namespace gradus::xla {

/// XLA's flags that change results. With the first, a maximum loses a NaN. With the second, a dense layer
/// goes on using its first weights. With the third, a rounding may be left out.
inline constexpr std::array<std::string_view, 3> kUnsoundFlags{
    "xla_cpu_enable_fast_min_max", "xla_cpu_use_xnnpack", "xla_allow_excess_precision"};

/// A serialised CompileOptionsProto, for any one device or for several together.
std::string compile_options(int devices, std::span<const std::string_view> flags_off);

}  // namespace gradus::xla
