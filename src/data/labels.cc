#include "data/labels.h"

#include <algorithm>
#include <map>

#include "base/digest.h"

namespace gradus {

void set_label_sets(Split& split, std::vector<std::vector<int32_t>> sets) {
  split.labels.clear();
  for (std::vector<int32_t>& set : sets) {
    std::ranges::sort(set);
    set.erase(std::ranges::unique(set).begin(), set.end());
    split.labels.push_back(static_cast<int32_t>(content_hash(bytes_of(set)) >> 33));
  }
  split.label_sets = std::move(sets);
}

void renumber_labels(Split& split, const std::vector<int32_t>& numbers) {
  if (!split.is_multi_label()) {
    for (int32_t& label : split.labels) label = numbers[label];
    return;
  }
  for (std::vector<int32_t>& set : split.label_sets) {
    for (int32_t& label : set) label = numbers[label];
    std::erase_if(set, [](int32_t label) { return label < 0; });
  }
  set_label_sets(split, std::move(split.label_sets));
}

void add_target(const Split& split, int64_t index, const std::vector<float>& class_weights, float share,
                std::span<float> targets) {
  const std::span<const int32_t> labels = split.labels_of(index);
  for (const int32_t label : labels)
    targets[label] += share * (class_weights.empty() ? 1 : class_weights[label]);
  const auto classes = static_cast<int32_t>(split.is_multi_label() ? targets.size() / 2 : 0);
  for (int32_t label = 0; label < classes; ++label)
    targets[classes + label] += std::ranges::binary_search(labels, label) ? 0 : share;
}

std::vector<int64_t> label_counts(const Split& split, int64_t classes) {
  std::vector<int64_t> counts(classes);
  for (int64_t i = 0; i < split.size(); ++i) {
    for (const int32_t label : split.labels_of(i)) ++counts[label];
  }
  return counts;
}

std::vector<int32_t> strata_of(const Split& split) {
  if (!split.is_multi_label()) return split.labels;
  std::map<int32_t, int64_t> counts;
  for (const std::vector<int32_t>& set : split.label_sets) {
    for (const int32_t label : set) ++counts[label];
  }
  std::vector<int32_t> strata;
  for (const std::vector<int32_t>& set : split.label_sets)
    strata.push_back(set.empty() ? -1
                                 : std::ranges::min(set, {}, [&](int32_t label) { return counts[label]; }));
  return strata;
}

}  // namespace gradus
