#include "base/device_name.h"

#include "base/error.h"
#include "base/text.h"

namespace gradus {

std::optional<DeviceName> DeviceName::parse(std::string_view text) {
  const std::string name = lower_case(text);
  if (name == "cpu" || name == "gpu" || name == "xla" || name == "reference") return DeviceName{name};
  const int64_t number = name.starts_with("gpu:") ? parse_integer(name.substr(4)).value_or(-1) : -1;
  if (number < 0 || number >= 1000) return std::nullopt;
  return DeviceName{"gpu", static_cast<int>(number)};
}

DeviceName DeviceName::of(std::string_view text, std::string_view place) {
  if (const std::optional<DeviceName> name = parse(text)) return *name;
  throw error(place, "there is no device \"{}\"", printable(text))
      .fix(fmt::format("give one of {}", kDeviceNames));
}

std::string DeviceName::text() const { return number ? fmt::format("{}:{}", kind, *number) : kind; }

}  // namespace gradus
