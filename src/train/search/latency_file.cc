#include "train/search/latency_file.h"

#include <cmath>
#include <ranges>

#include "base/error.h"
#include "base/text.h"
#include "formats/text_file.h"
#include "formats/yaml.h"
#include "settings/types.h"

namespace gradus {
namespace {

constexpr int kFormat = 1;
constexpr int64_t kLargestFile = 1 << 20;

std::string key_of(const SearchSpace::Ends& ends) {
  return ends.second == 0 ? std::to_string(ends.first) : fmt::format("{} to {}", ends.first, ends.second);
}

}  // namespace

std::string latency_text(const CostTable& table, const SearchSpace& space, const std::string& network) {
  Json tree{{"format", kFormat}, {"network", network}, {"rest_ms", table.rest}};
  for (size_t i = 0; i < space.parts.size(); ++i) {
    for (const auto& [ends, cost] : table.parts[i])
      tree["parts_ms"][space.parts[i].own.name][key_of(ends)] = cost;
  }
  return tree.dump(1) + "\n";
}

CostTable parse_latencies(const std::string& text, const std::string& place, const SearchSpace& space,
                          const std::string& network) {
  constexpr std::string_view kFix =
      "give the latency.json of a search with the same model, images and classes";
  const Yaml tree = parse_yaml(text, place);
  const auto text_at = [&](const std::vector<std::string>& keys) {
    const Yaml* value = &tree;
    for (const std::string& key : keys) value = value == nullptr ? nullptr : value->find(key);
    if (value == nullptr) throw error(place, "lacks {}", join(keys, ": ")).fix(kFix);
    return value->text;
  };
  const auto number_at = [&](const std::vector<std::string>& keys, double least) {
    const double number = parse_number(text_at(keys)).value_or(NAN);
    if (number >= least && number < 1e9) return number;
    throw error(place, "{} is not a time in milliseconds", join(keys, ": ")).fix(kFix);
  };
  if (const std::string format = text_at({"format"}); parse_number(format) != kFormat) {
    throw error(place, "has format {:.20}, and this gradus reads format {}", printable(format), kFormat)
        .fix("use a newer gradus");
  }
  if (const std::string theirs = text_at({"network"}); theirs != network)
    throw error(place, "is for {:.120}, and not for {}", printable(theirs), network).fix(kFix);

  CostTable table{.rest = number_at({"rest_ms"}, -1e9)};
  for (const SearchSpace::Part& part : space.parts) {
    auto& costs = table.parts.emplace_back();
    for (const SearchSpace::Ends& ends : space.all_ends(part) | std::views::join)
      costs[ends] = number_at({"parts_ms", part.own.name, key_of(ends)}, 0);
  }
  return table;
}

CostTable read_latencies(const fs::path& path, const SearchSpace& space, const std::string& network) {
  return parse_latencies(read_text_file(path, kLargestFile), path.string(), space, network);
}

}  // namespace gradus
