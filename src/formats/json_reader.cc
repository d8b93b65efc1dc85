#include "formats/json_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace gradus {
namespace {

// The library's callbacks could count too, but with one it takes quadratic time over a list of objects.
bool is_shallow(std::string_view text) {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size() && depth <= kDeepestJson; ++i) {
    const char letter = text[i];
    if (letter == '"') in_string = !in_string;
    if (in_string && letter == '\\') ++i;
    if (!in_string && (letter == '[' || letter == '{')) ++depth;
    if (!in_string && (letter == ']' || letter == '}')) --depth;
  }
  return depth <= kDeepestJson;
}

}  // namespace

nlohmann::json parse_json(std::string_view text) {
  if (!is_shallow(text)) return nlohmann::json::value_t::discarded;
  return nlohmann::json::parse(text, nullptr, false);
}

std::string json_fault(std::string_view text) {
  if (!is_shallow(text)) return fmt::format("is nested more than {} levels deep", kDeepestJson);
  try {
    std::ignore = nlohmann::json::parse(text);
  } catch (const nlohmann::json::parse_error& fault) {
    return fmt::format("is not valid JSON in line {}",
                       1 + std::ranges::count(text.substr(0, fault.byte - 1), '\n'));
  } catch (const nlohmann::json::out_of_range&) {
    return "has a number that is too large";
  }
  return "is not valid JSON";
}

}  // namespace gradus
