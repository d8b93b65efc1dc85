#include "base/text.h"

#include <fmt/ranges.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <utility>

namespace gradus {
namespace {

/// The length of the UTF-8 character that starts the text, or 0 if none does.
size_t character_length(std::string_view text) {
  size_t length = 0;
  UChar32 character = 0;
  U8_NEXT(text, length, text.size(), character);  // NOLINT(bugprone-inc-dec-in-conditions)
  return character < 0 ? 0 : length;
}

template <class T>
std::optional<T> parse(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T number{};
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (failure != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) + 1 - first);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.push_back(text.substr(0, end));
    text.remove_prefix(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
  }
  return lines;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const size_t length = character_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string printable(std::string_view text) {
  std::string line;
  while (!text.empty()) {
    const size_t length = character_length(text);
    const auto first = static_cast<uint8_t>(text[0]);
    const bool escaped = length == 0 || first < 0x20 || first == 0x7F;
    line += escaped ? fmt::format("\\x{:02x}", first) : text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return line;
}

std::optional<double> parse_number(std::string_view text) { return parse<double>(text); }
std::optional<int64_t> parse_integer(std::string_view text) { return parse<int64_t>(text); }

std::optional<int64_t> parse_bytes(std::string_view text) {
  const std::string lower = lower_case(trim(text));
  const size_t unit = lower.find_first_of("bkmgt");
  if (unit == std::string::npos) return std::nullopt;
  const std::string rest = lower.substr(unit + 1);
  const auto power = static_cast<double>(std::string_view("bkmgt").find(lower[unit]));
  if (!rest.empty() && (power == 0 || (rest != "b" && rest != "i" && rest != "ib"))) return std::nullopt;
  const double bytes = parse_number(trim(std::string_view(lower).substr(0, unit))).value_or(0) *
                       std::pow(rest == "b" ? 1000 : 1024, power);
  return bytes >= 1 && bytes < 0x1p60 ? std::optional(std::llround(bytes)) : std::nullopt;
}

std::optional<double> parse_seconds(std::string_view text) {
  constexpr auto kUnits =
      std::to_array<std::pair<std::string_view, double>>({{"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}});
  const std::string lower = lower_case(trim(text));
  for (const auto& [unit, seconds] : kUnits) {
    if (!lower.ends_with(unit)) continue;
    const double count =
        parse_number(trim(std::string_view(lower).substr(0, lower.size() - unit.size()))).value_or(0);
    if (count > 0 && count < 1e9) return count * seconds;
  }
  return std::nullopt;
}

std::string rough_duration(double seconds) {
  if (seconds < 100) return fmt::format("{:.0f} s", std::max(seconds, 1.0));
  return seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

std::string with_commas(int64_t number) { return fmt::format("{}", fmt::group_digits(number)); }

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string in_mebibytes(int64_t bytes) { return with_commas((bytes + (1 << 20) - 1) >> 20) + " MiB"; }

int edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<int>> d(a.size() + 1, std::vector<int>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      d[i][j] = static_cast<int>(i + j);
      if (i > 0 && j > 0)
        d[i][j] =
            std::min({d[i - 1][j] + 1, d[i][j - 1] + 1, d[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        d[i][j] = std::min(d[i][j], d[i - 2][j - 2] + 1);
    }
  }
  return d[a.size()][b.size()];
}

bool is_close(std::string_view word, std::string_view other) {
  return edit_distance(word, other) <= std::min<int64_t>(3, (std::ssize(word) + 1) / 3);
}

std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates) {
  if (candidates.empty()) return "";
  const std::string start = lower_case(word.substr(0, 100));
  const std::string nearest = std::ranges::min(
      candidates, {}, [&](const std::string& other) { return edit_distance(start, lower_case(other)); });
  return is_close(start, lower_case(nearest)) ? fmt::format("did you mean {}? ", nearest) : "";
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return letter > 127 || std::isalnum(letter) != 0 ||
           std::string_view("_-./=:+,@%").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return quoted + "'";
}

std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t kShown = 5;
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(kShown, names.size()); ++i) shown.push_back('"' + names[i] + '"');
  return join(shown) + (names.size() > kShown ? fmt::format(" and {} more", names.size() - kShown) : "");
}

}  // namespace gradus
