#include "data/layout/label_lists.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/text.h"
#include "formats/json_reader.h"

namespace gradus {
namespace {

constexpr size_t kLongestCompared = 16;

std::optional<Names> json_list(std::string_view cell) {
  nlohmann::json list = parse_json(cell);
  if (list.is_object() && list.size() == 1) list = nlohmann::json(list.front());
  if (!list.is_array() || std::ranges::any_of(list, &nlohmann::json::is_structured)) return std::nullopt;
  Names items;
  for (const nlohmann::json& item : list)
    items.push_back(item.is_string() ? item.get<std::string>() : item.dump());
  return items;
}

/// What Python and NumPy print: items in quotation marks or without, between commas or spaces.
Names python_list(std::string_view inside) {
  if (trim(inside).find_first_of("'\"") != 0)
    return split_list(inside, inside.find(',') == std::string_view::npos ? ' ' : ',');
  Names items;
  for (size_t open = 0; (open = inside.find_first_of("'\"")) != std::string_view::npos;) {
    const size_t close = std::min(inside.find(inside[open], open + 1), inside.size() - 1);
    if (close > open + 1) items.emplace_back(inside.substr(open + 1, close - open - 1));
    inside.remove_prefix(close + 1);
  }
  return items;
}

}  // namespace

std::optional<Names> bracketed_list(std::string_view cell) {
  const bool has_brackets = cell.starts_with('[') && cell.ends_with(']');
  if (!has_brackets && !cell.starts_with('{')) return std::nullopt;
  if (std::optional<Names> items = json_list(cell); items || !has_brackets) return items;
  return python_list(cell.substr(1, cell.size() - 2));
}

char list_separator(const Names& cells) {
  for (const char separator : {'|', ';', ','}) {
    if (std::ranges::any_of(
            cells, [&](const std::string& cell) { return cell.find(separator) != std::string::npos; }))
      return separator;
  }
  return ' ';
}

Names split_list(std::string_view cell, char separator) {
  Names items;
  while (!cell.empty()) {
    const size_t end = std::min(cell.find(separator), cell.size());
    if (const std::string_view item = trim(cell.substr(0, end)); !item.empty()) items.emplace_back(item);
    cell.remove_prefix(std::min(cell.size(), end + 1));
  }
  return items;
}

void read_one_hot_vectors(std::vector<Names>& lists) {
  const auto is_set = [](const std::string& item) {
    return parse_number(item) == 1 || lower_case(item) == "true";
  };
  const auto is_flag = [&](const std::string& item) {
    return is_set(item) || parse_number(item) == 0 || lower_case(item) == "false";
  };
  const auto is_vector = [&](const Names& list) {
    return list.size() == lists[0].size() && std::ranges::all_of(list, is_flag);
  };
  if (lists.empty() || lists[0].size() < 2 || !std::ranges::all_of(lists, is_vector)) return;
  for (Names& list : lists) {
    const Names flags = std::exchange(list, {});
    for (size_t i = 0; i < flags.size(); ++i) {
      if (is_set(flags[i])) list.push_back(std::to_string(i));
    }
  }
}

std::optional<std::string> seeming_list(const Names& cells) {
  const char separator = list_separator(cells);
  std::map<std::set<std::string>, const std::string*> lists;
  std::map<std::string, int64_t> uses;
  std::set<std::string> alone;
  for (const std::string& cell : cells) {
    const Names items = split_list(cell, separator);
    const std::set<std::string> set(items.begin(), items.end());
    if (set.size() == 1) alone.insert(items[0]);
    // No class is named twice with its words in another order.
    if (set.size() > 1 && !lists.emplace(set, &cell).second) return cell;
    for (const std::string& item : set) ++uses[item];
  }
  for (const auto& [items, cell] : lists) {
    const auto count = [&items = items](const auto& test) { return std::ranges::count_if(items, test); };
    const int64_t shared = count([&](const std::string& item) { return uses[item] > 1; });
    if (separator == '|' || separator == ';' ||
        (separator == ',' && (shared > 0 || cell->find(", ") == std::string::npos)) ||
        shared == std::ssize(items))
      return *cell;
    const bool are_classes =
        count([&](const std::string& item) { return alone.contains(item); }) == std::ssize(items);
    const bool are_numbers =
        count([](const std::string& item) { return parse_integer(item).has_value(); }) == std::ssize(items);
    // Words that make more cells than there are words are being combined, as are those that add one to a
    // list.
    const bool is_extension = items.size() > 2 && items.size() <= kLongestCompared &&
                              count([&](const std::string& item) {
                                auto shorter = items;  // NOLINT(modernize-type-traits)
                                shorter.erase(item);
                                return lists.contains(shorter) && uses[item] > 1;
                              }) > 0;
    if (are_classes || are_numbers || is_extension || cells.size() > uses.size()) return *cell;
  }
  return std::nullopt;
}

}  // namespace gradus
