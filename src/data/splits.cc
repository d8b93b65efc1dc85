#include "data/splits.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"

namespace gradus {
namespace {

using Bound = SplitChoice::Bound;

std::optional<Bound> parse_bound(std::string_view text, Bound usual) {
  text = trim(text);
  if (text.empty()) return usual;
  if (!text.ends_with('%')) {
    const std::optional<int64_t> count = parse_integer(text);
    return count ? std::optional(Bound{static_cast<double>(*count)}) : std::nullopt;
  }
  const std::optional<double> percent = parse_number(trim(text.substr(0, text.size() - 1)));
  return percent && std::abs(*percent) <= 100 ? std::optional(Bound{*percent, true}) : std::nullopt;
}

std::string meaning_of(const std::string& name) {
  std::string word = lower_case(name);
  if (word == "training") return "train";
  if (word == "testing") return "test";
  if (word == "val" || word == "valid") return "validation";
  return word;
}

void slice(Split& split, const SplitChoice& choice, SliceOrder order) {
  const auto [first, end] = choice.range(split.size());
  if (end - first == split.size()) return;
  if (first >= end) {
    throw error(split.origin, "the slice of \"{}\" holds none of its {} examples", choice.name,
                with_commas(split.size()))
        .fix("widen it");
  }
  std::vector<std::pair<uint64_t, int64_t>> lots;
  const bool has_groups = !split.groups.empty();
  for (int64_t i = 0; i < split.size(); ++i) {
    const bool is_drawn = order == SliceOrder::shuffled;
    lots.emplace_back(is_drawn ? threefry(1, has_groups ? split.groups[i] : split.identify(i).name_key) : 0,
                      i);
  }
  std::ranges::sort(lots);
  // A bound inside a group moves to the group's end.
  const auto edge = [&](int64_t bound) {
    while (has_groups && bound > 0 && bound < split.size() && lots[bound].first == lots[bound - 1].first)
      ++bound;
    return bound;
  };
  std::vector<int64_t> chosen;
  for (int64_t i = edge(first), last = edge(end); i < last; ++i) chosen.push_back(lots[i].second);
  if (chosen.empty()) {
    throw error(split.origin, "the slice of \"{}\" holds no whole group of data.group_column", choice.name)
        .fix("widen it");
  }
  std::ranges::sort(chosen);
  split = subset(split, std::move(chosen));
}

}  // namespace

std::optional<SplitChoice> SplitChoice::parse(std::string_view text) {
  text = trim(text);
  const size_t bracket = text.find('[');
  SplitChoice choice{std::string(trim(text.substr(0, bracket)))};
  if (choice.name.empty() || choice.name.find_first_of("]:%+") != std::string::npos) return std::nullopt;
  if (bracket == std::string_view::npos) return choice;
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos || !text.ends_with(']')) return std::nullopt;
  const std::optional<Bound> from = parse_bound(text.substr(bracket + 1, colon - bracket - 1), choice.from);
  const std::optional<Bound> to = parse_bound(text.substr(colon + 1, text.size() - colon - 2), choice.to);
  if (!from || !to) return std::nullopt;
  return SplitChoice{choice.name, *from, *to};
}

std::pair<int64_t, int64_t> SplitChoice::range(int64_t size) const {
  const auto position = [all = static_cast<double>(size)](Bound bound) {
    const double count = bound.is_percent ? std::rint(bound.number * all / 100) : bound.number;
    return static_cast<int64_t>(std::clamp(bound.number < 0 ? all + count : count, 0.0, all));
  };
  return {position(from), position(to)};
}

std::string find_split(const std::vector<std::string>& names, const std::string& wanted) {
  auto found = std::ranges::find(names, wanted);
  if (found == names.end()) found = std::ranges::find(names, meaning_of(wanted), meaning_of);
  return found == names.end() ? "" : *found;
}

std::string expect_split(std::string_view place, const std::vector<std::string>& names,
                         const std::string& wanted) {
  if (std::string name = find_split(names, wanted); !name.empty()) return name;
  throw error(place, "has no split \"{}\"; it has {:.500}", wanted, printable(join(names)))
      .fix(
          "choose one of those or a slice of one, such as train[90%:], or leave the choice to gradus with "
          "--data.train_split=null or --data.val_split=null");
}

void pick_splits(Dataset& dataset, std::string_view place, const SplitChoices& choices,
                 const std::string& second_name) {
  std::vector<std::string> names{"train"};
  if (dataset.validation.size() > 0) names.push_back(second_name);
  const auto is_first = [&](const SplitChoice& choice, bool usually) {
    return choice.name.empty() ? usually : expect_split(place, names, choice.name) == "train";
  };
  const bool trains_on_first = is_first(choices.train, true);
  const bool validates_on_first = is_first(choices.validation, false);
  if (!trains_on_first) std::swap(dataset.train, dataset.validation);
  if (!trains_on_first && choices.validation.name.empty()) {
    dataset.validation = {};
  } else if (trains_on_first == validates_on_first) {
    dataset.validation = dataset.train;
  }
}

void slice_splits(Dataset& dataset, const SplitChoices& choices, SliceOrder order) {
  const auto& [train, validation] = choices;
  if (meaning_of(validation.name) == meaning_of(train.name.empty() ? "train" : train.name)) {
    const auto [first, end] = train.range(dataset.train.size());
    const auto [other_first, other_end] = validation.range(dataset.train.size());
    if (const int64_t shared = std::min(end, other_end) - std::max(first, other_first); shared > 0) {
      dataset.warnings.push_back(
          {fmt::format("{} of the validation examples are also training examples", with_commas(shared)),
           "give slices that do not overlap"});
    }
  }
  slice(dataset.train, train, order);
  slice(dataset.validation, validation, order);
  const std::set<uint64_t> trained(dataset.train.groups.begin(), dataset.train.groups.end());
  const int64_t leaked = std::ranges::count_if(dataset.validation.groups,
                                               [&](uint64_t group) { return trained.contains(group); });
  if (leaked == 0) return;
  dataset.warnings.push_back(
      {fmt::format("the data's own splits put {} in a group that also trains, which flatters the score",
                   counted(leaked, "validation picture")),
       "for a hold-out by groups, set data.split_column=off"});
}

}  // namespace gradus
