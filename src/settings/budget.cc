#include "settings/budget.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "base/table.h"
#include "base/text.h"
#include "models/census.h"

namespace gradus {
namespace {

struct Unit {
  std::string_view name;
  double size;
};

constexpr auto kTimes = std::to_array<Unit>({{"s", 1e3}, {"ms", 1}, {"us", 1e-3}, {"µs", 1e-3}});
constexpr auto kPrefixes = std::to_array<Unit>({{"", 1e-6}, {"k", 1e-3}, {"m", 1}, {"g", 1e3}});

}  // namespace

std::optional<Budget> Budget::parse(std::string_view text) {
  const size_t last_digit = text.find_last_of("0123456789");
  if (last_digit == std::string_view::npos) return std::nullopt;
  const double number = parse_number(trim(text.substr(0, last_digit + 1))).value_or(0);
  const auto in = [&](const char* measure, const Unit& unit) -> std::optional<Budget> {
    const double amount = number * unit.size;
    // From a count of one, to one that an int64_t still holds.
    return amount >= 1e-6 && amount <= 1e12 ? std::optional(Budget{measure, amount}) : std::nullopt;
  };
  std::string unit = lower_case(text.substr(last_digit + 1));
  std::erase(unit, ' ');
  if (const Unit* time = find_named(kTimes, unit)) return in("latency", *time);
  if (unit.ends_with('s')) unit.pop_back();
  for (const std::string_view word : {"flop", "parameter", "param"}) {
    const Unit* prefix =
        unit.ends_with(word) ? find_named(kPrefixes, unit.substr(0, unit.size() - word.size())) : nullptr;
    if (prefix != nullptr) return in(word == "flop" ? "flops" : "parameters", *prefix);
  }
  return std::nullopt;
}

std::string Budget::to_text() const {
  if (measure == "latency") return fmt::format("{:.4g} ms", amount);
  const int64_t count = std::llround(amount * 1e6);
  return measure == "flops" ? flops_in_words(count) : with_commas(count) + " parameters";
}

}  // namespace gradus
