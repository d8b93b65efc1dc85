#include "settings/types.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/environment.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "data/splits.h"
#include "data/transforms.h"

namespace gradus::setting_type {
namespace {

using Read = std::optional<Json>;

/// A finite number, whole where it can be: 1e3 and 100.0 are counts too. Underscores may group digits.
Read as_number(const Yaml& given) {
  if (given.kind != Yaml::Kind::scalar) return std::nullopt;
  std::string digits(trim(given.text));
  std::erase(digits, '_');
  if (const std::optional<int64_t> whole = parse_integer(digits)) return *whole;
  const std::optional<double> number = parse_number(digits);
  if (!number || !std::isfinite(*number)) return std::nullopt;
  if (*number == std::trunc(*number) && std::abs(*number) < 0x1p53) return static_cast<int64_t>(*number);
  return *number;
}

Json untyped(const Yaml& given) {
  if (given.is_null()) return nullptr;
  if (const std::string word = lower_case(given.text); word == "true" || word == "false")
    return word == "true";
  if (given.kind == Yaml::Kind::scalar) return as_number(given).value_or(given.text);
  Json tree = given.kind == Yaml::Kind::list ? Json::array() : Json::object();
  for (size_t i = 0; i < given.items.size(); ++i) {
    if (tree.is_array()) tree.push_back(untyped(given.items[i]));
    if (tree.is_object() && i % 2 == 1) tree[given.items[i - 1].text] = untyped(given.items[i]);
  }
  return tree;
}

bool is_line_of_text(const Yaml& given) {
  return given.kind == Yaml::Kind::scalar && !given.text.empty() && printable(given.text) == given.text;
}

}  // namespace

SettingType whole(int64_t least, int64_t most) {
  const bool open_ended = most >= std::numeric_limits<int32_t>::max();
  const std::string allowed = fmt::format("a whole number from {}", least);
  return {open_ended ? allowed : fmt::format("{} to {}", allowed, with_commas(most)),
          {{"type", "integer"}, {"minimum", least}, {"maximum", most}},
          [=](const Yaml& given, const std::string& place) -> Read {
            const Read value = as_number(given);
            if (value && open_ended && *value > most)
              throw error(place, "{} is too large", given.text).fix("give at most " + with_commas(most));
            return value && value->is_number_integer() && *value >= least && *value <= most ? value
                                                                                            : std::nullopt;
          }};
}

SettingType number(NumberRange range) {
  std::string allowed = fmt::format("a number {} {}", range.above_least ? "above" : "from", range.least);
  if (range.most < NumberRange().most)
    allowed += fmt::format(" {} {}", range.below_most ? "to below" : "to", range.most);
  return {allowed,
          {{"type", "number"},
           {range.above_least ? "exclusiveMinimum" : "minimum", range.least},
           {range.below_most ? "exclusiveMaximum" : "maximum", range.most}},
          [=](const Yaml& given, const std::string& place) -> Read {
            const double value = as_number(given).value_or(NAN).get<double>();
            if (value > NumberRange().most)
              throw error(place, "{} is too large", given.text)
                  .fix("give " + allowed + " that fits a 32-bit float");
            const bool high_enough = range.above_least ? value > range.least : value >= range.least;
            const bool low_enough = range.below_most ? value < range.most : value <= range.most;
            return high_enough && low_enough ? Read(value) : std::nullopt;
          }};
}

SettingType flag() {
  return {"true or false", {{"type", "boolean"}}, [](const Yaml& given, const std::string&) -> Read {
            const std::string word = lower_case(given.text);
            if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
            if (word == "false" || word == "no" || word == "off" || word == "0") return false;
            return std::nullopt;
          }};
}

SettingType path() {
  return {"a path",
          {{"type", "string"}},
          [](const Yaml& given, const std::string&) {
            return is_line_of_text(given) ? Read(expand_home(given.text)) : std::nullopt;
          },
          true};
}

SettingType bytes() {
  return {"a size with a unit, such as 512MiB or 4GB",
          {{"type", "string"}},
          [](const Yaml& given, const std::string&) {
            return parse_bytes(given.text) ? Read(trim(given.text)) : std::nullopt;
          }};
}

SettingType duration() {
  return {"a time with a unit, such as 90s, 10min or 2h",
          {{"type", "string"}},
          [](const Yaml& given, const std::string&) {
            return parse_seconds(given.text) ? Read(trim(given.text)) : std::nullopt;
          }};
}

SettingType one_of(const std::vector<std::string>& names) {
  return {"one of " + join(names),
          {{"type", "string"}, {"enum", names}},
          [=](const Yaml& given, const std::string&) -> Read {
            const auto found = std::ranges::find(names, lower_case(given.text), lower_case);
            return found == names.end() ? std::nullopt : Read(*found);
          }};
}

SettingType size() {
  const SettingType side = whole(1, 16384);
  return {side.allowed + ", or two as [height, width]",
          {{"type", Json::array({"integer", "array"})},
           {"minimum", 1},
           {"items", side.schema},
           {"minItems", 2},
           {"maxItems", 2}},
          [=](const Yaml& given, const std::string& place) -> Read {
            const bool is_pair = given.kind == Yaml::Kind::list && given.items.size() == 2;
            const Read height = side.read(is_pair ? given.items[0] : given, place);
            const Read width = side.read(is_pair ? given.items[1] : given, place);
            return height && width ? Read(Json::array({*height, *width})) : std::nullopt;
          }};
}

SettingType names() {
  return {"a list of different names",
          {{"type", "array"}, {"items", {{"type", "string"}}}, {"minItems", 1}, {"uniqueItems", true}},
          [](const Yaml& given, const std::string& place) -> Read {
            if (given.kind != Yaml::Kind::list || given.items.empty()) return std::nullopt;
            Json list = Json::array();
            std::set<std::string> seen;
            for (const Yaml& item : given.items) {
              if (!is_line_of_text(item))
                throw error(place, "name {} is not one line of text", list.size() + 1)
                    .fix("put quotes around a name with a colon or brackets");
              if (!seen.insert(item.text).second)
                throw error(place, "holds \"{}\" twice", item.text).fix("give each class its own name");
              list.push_back(item.text);
            }
            return list;
          }};
}

SettingType transforms() {
  return {"a list of transforms",
          {{"type", "array"}, {"items", {{"type", Json::array({"string", "object"})}}}},
          [](const Yaml& given, const std::string& place) -> Read {
            if (given.kind != Yaml::Kind::list) return std::nullopt;
            const Json list = untyped(given);
            parse_transforms(list, place);
            return Read(std::in_place, list);
          }};
}

SettingType split() {
  return {"one split's name, or a slice such as train[:80%] or test[100:200]",
          {{"type", "string"}},
          [](const Yaml& given, const std::string&) {
            return is_line_of_text(given) && SplitChoice::parse(given.text) ? Read(trim(given.text))
                                                                            : std::nullopt;
          },
          true};
}

}  // namespace gradus::setting_type
