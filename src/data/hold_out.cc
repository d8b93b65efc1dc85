#include "data/hold_out.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/random.h"
#include "data/labels.h"

namespace gradus {
namespace {

/// One example of each class always stays.
int64_t count_to_hold(int64_t examples, double fraction) {
  return std::min<int64_t>(std::llround(fraction * static_cast<double>(examples)), examples - 1);
}

std::vector<bool> choose_examples(const Split& whole, const std::vector<int32_t>& strata, double fraction) {
  std::map<int32_t, std::vector<int64_t>> by_stratum;
  std::vector<uint64_t> lots(whole.size());
  for (int64_t i = 0; i < whole.size(); ++i) {
    by_stratum[strata[i]].push_back(i);
    lots[i] = threefry(0, whole.identify ? whole.identify(i).name_key : i);
  }
  std::vector<bool> is_held(whole.size());
  for (auto& [stratum, members] : by_stratum) {
    std::ranges::sort(members, {}, [&](int64_t index) { return lots[index]; });
    members.resize(count_to_hold(std::ssize(members), fraction));
    for (const int64_t index : members) is_held[index] = true;
  }
  return is_held;
}

/// In the order of their lots, takes each group that brings the classes nearer to their fractions. A class
/// that has then got nothing gets its smallest group that can be spared.
std::vector<bool> choose_groups(const Split& whole, const std::vector<int32_t>& strata, double fraction) {
  struct Group {
    std::map<int32_t, int64_t> counts;
    int64_t size = 0;
    bool is_held = false;
  };
  std::map<uint64_t, Group> groups;
  std::map<int32_t, int64_t> totals;
  for (int64_t i = 0; i < whole.size(); ++i) {
    Group& group = groups[whole.groups[i]];
    ++group.counts[strata[i]];
    ++group.size;
    ++totals[strata[i]];
  }
  std::map<int32_t, int64_t> held;
  const auto hold_if = [&](Group& group, bool is_wanted) {
    const auto leaves_some = [&](const auto& entry) {
      return held[entry.first] + entry.second < totals[entry.first];
    };
    if (!is_wanted || group.is_held || !std::ranges::all_of(group.counts, leaves_some)) return;
    group.is_held = true;
    for (const auto& [stratum, count] : group.counts) held[stratum] += count;
  };
  std::vector<Group*> by_size;
  for (auto& [lot, group] : groups) {
    int64_t gain = 0;
    for (const auto& [stratum, count] : group.counts) {
      const int64_t lack = count_to_hold(totals[stratum], fraction) - held[stratum];
      gain += std::abs(lack) - std::abs(lack - count);
    }
    hold_if(group, gain > 0);
    by_size.push_back(&group);
  }
  std::ranges::stable_sort(by_size, {}, &Group::size);
  for (Group* group : by_size) {
    hold_if(*group, std::ranges::any_of(group->counts, [&](const auto& entry) {
      return held[entry.first] == 0 && count_to_hold(totals[entry.first], fraction) > 0;
    }));
  }
  std::vector<bool> is_held;
  for (const uint64_t group : whole.groups) is_held.push_back(groups[group].is_held);
  return is_held;
}

}  // namespace

Split hold_out(Split& whole, double fraction) {
  const std::vector<bool> is_held =
      (whole.groups.empty() ? choose_examples : choose_groups)(whole, strata_of(whole), fraction);
  std::vector<int64_t> kept;
  std::vector<int64_t> held;
  for (int64_t i = 0; i < whole.size(); ++i) (is_held[i] ? held : kept).push_back(i);
  Split part = subset(whole, std::move(held));
  whole = subset(whole, std::move(kept));
  return part;
}

}  // namespace gradus
