#pragma once

#include <fmt/format.h>

#include <string>

namespace gradus {

/// HTML or SVG markup, as html() makes it.
struct Html {
  Html& operator+=(const Html& more) {
    markup += more.markup;
    return *this;
  }
  friend Html operator+(Html first, const Html& second) { return first += second; }

  std::string markup;
};

std::string escaped(std::string_view text);
inline std::string escaped(const Html& part) { return part.markup; }
template <class Number>
  requires std::is_arithmetic_v<Number>
Number escaped(Number number) {
  return number;
}

/// Like fmt::format, but it escapes each argument that is text. The pattern is a constant, so it holds no
/// user's text.
template <class... Arguments>
Html html(fmt::format_string<decltype(escaped(std::declval<Arguments>()))...> pattern,
          const Arguments&... arguments) {
  return {fmt::format(pattern, escaped(arguments)...)};
}

}  // namespace gradus
