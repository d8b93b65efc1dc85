#pragma once

#include <fmt/format.h>

#include <string_view>

#include "gradus/error.h"

namespace gradus {

template <class... Args>
[[nodiscard]] Error error(std::string_view place, fmt::format_string<Args...> cause, Args&&... args) {
  return {place, fmt::format(cause, std::forward<Args>(args)...)};
}

}  // namespace gradus
