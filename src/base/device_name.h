#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gradus {

inline constexpr std::string_view kDeviceNames = "cpu, gpu, gpu:N, xla, reference";

/// One of those, taken apart.
struct DeviceName {
  static std::optional<DeviceName> parse(std::string_view text);
  /// The same, or else an Error at this place.
  static DeviceName of(std::string_view text, std::string_view place);

  std::string text() const;
  bool is_xla() const { return kind == "gpu" || kind == "xla"; }

  std::string kind;
  std::optional<int> number;  ///< Of a GPU.
};

}  // namespace gradus
