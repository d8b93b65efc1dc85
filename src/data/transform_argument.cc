#include "data/transform_argument.h"

#include "base/text.h"
#include "formats/json_line.h"

namespace gradus {
namespace {

constexpr int64_t kLongestSide = 16384;

bool is_within(const Json& number, double least, double most) {
  return number.is_number() && number.get<double>() >= least && number.get<double>() <= most;
}

}  // namespace

Error TransformArgument::wrong(std::string_view expected) const {
  return error(place, "{} is given {}", name, value.is_null() ? "nothing" : as_line(value))
      .fix(fmt::format("give it {}", expected));
}

std::vector<TransformArgument> TransformArgument::field_list(
    std::span<const std::pair<std::string, Json>> keys) const {
  std::vector<TransformArgument> values;
  std::vector<std::string> names;
  for (const auto& [key, usual] : keys) {
    names.push_back(key);
    if (!value.is_object() && values.empty()) {
      values.push_back({place, name, value.is_null() ? usual : value});
    } else {
      values.push_back({place, fmt::format("{}.{}", name, key), value.contains(key) ? value[key] : usual});
    }
  }
  if (!value.is_object()) return values;
  for (const auto& given : value.items()) {
    if (std::ranges::count(names, given.key()) == 0) {
      throw error(place, "{} has no key \"{}\"", name, given.key())
          .fix(did_you_mean(given.key(), names) + "It has " + join(names));
    }
  }
  return values;
}

ImageSize TransformArgument::size(int64_t least) const {
  const auto side = [&](const Json& number) {
    if (!number.is_number_integer() || number < least || number > kLongestSide)
      throw wrong(
          fmt::format("a whole number from {} to {}, or two as [height, width]", least, kLongestSide));
    return number.get<int64_t>();
  };
  const bool is_pair = value.is_array() && value.size() == 2;
  return {side(is_pair ? value[0] : value), side(is_pair ? value[1] : value)};
}

double TransformArgument::number(double least, double most) const {
  if (!is_within(value, least, most)) throw wrong(fmt::format("a number from {} to {}", least, most));
  return value.get<double>();
}

DrawRange TransformArgument::range(DrawRange limits, std::optional<double> centre) const {
  const auto [least, most] = limits;
  if (centre && is_within(value, 0, most - *centre))
    return {std::max(least, *centre - value.get<double>()), *centre + value.get<double>()};
  if (value.is_array() && value.size() == 2 && is_within(value[0], least, most) &&
      is_within(value[1], value[0].get<double>(), most))
    return {value[0].get<double>(), value[1].get<double>()};
  throw wrong(fmt::format("{}[low, high] within {} to {}",
                          centre ? fmt::format("a number from 0 to {}, or ", most - *centre) : "", least,
                          most));
}

size_t TransformArgument::choice(const std::vector<std::string>& names) const {
  const auto found = std::ranges::find(names, value.is_string() ? lower_case(value.get<std::string>()) : "");
  if (found == names.end()) throw wrong("one of " + join(names));
  return found - names.begin();
}

bool TransformArgument::flag() const {
  if (!value.is_boolean()) throw wrong("true or false");
  return value.get<bool>();
}

}  // namespace gradus
