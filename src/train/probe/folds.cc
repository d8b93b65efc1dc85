#include "train/probe/folds.h"

#include <algorithm>
#include <bitset>
#include <map>
#include <numeric>

#include "base/random.h"
#include "base/signals.h"

namespace gradus {
namespace {

constexpr size_t kSignatureBits = 256;
/// A SimHash: the share of the bits in which two differ is about the angle between their vectors, over pi.
using Signature = std::bitset<kSignatureBits>;
using Group = std::vector<int64_t>;

/// That of a cosine of 0.85. Copies, mirror images and slight crops are closer, and other pictures of a class
/// farther.
constexpr size_t kNearBits = 45;
/// A larger group that has most of its class means that the class is uniform, not that it is one picture.
constexpr size_t kLargestDominantGroup = 20;

/// Of the features less their mean over the class, so that what a whole class shares makes no pictures alike.
std::vector<Signature> signatures_of(const Group& members, const Features& features,
                                     const Standardizer& standardizer) {
  std::vector<float> row(features.width());
  std::vector<float> centre(row.size());
  for (const int64_t index : members) {
    standardizer.read(features, index, row);
    for (size_t j = 0; j < row.size(); ++j) centre[j] += row[j] / static_cast<float>(members.size());
  }
  std::vector<std::array<float, kSignatureBits>> planes(row.size());
  Random random(0);
  for (auto& plane : planes) {
    uint64_t signs = 0;
    for (size_t bit = 0; bit < kSignatureBits; ++bit, signs >>= 1) {
      if (bit % 64 == 0) signs = random.bits();
      plane[bit] = (signs & 1) == 0 ? 1 : -1;
    }
  }
  std::vector<Signature> signatures;
  for (const int64_t index : members) {
    standardizer.read(features, index, row);
    std::array<float, kSignatureBits> sides{};
    for (size_t j = 0; j < row.size(); ++j) {
      const float offset = row[j] - centre[j];
      for (size_t bit = 0; bit < kSignatureBits; ++bit) sides[bit] += offset * planes[j][bit];
    }
    Signature& signature = signatures.emplace_back();
    for (size_t bit = 0; bit < kSignatureBits; ++bit) signature[bit] = sides[bit] > 0;
  }
  return signatures;
}

/// The connected components of the members that are within `reach` bits of each other, the largest first.
std::vector<Group> groups_within(size_t reach, const Group& members,
                                 const std::vector<Signature>& signatures) {
  std::vector<Group> groups;
  Group left(members.size());
  std::iota(left.rbegin(), left.rend(), 0);
  while (!left.empty()) {
    if (stop_requested()) throw Stopped();
    Group& group = groups.emplace_back(Group{left.back()});
    left.pop_back();
    for (size_t i = 0; i < group.size(); ++i) {
      const Signature own = signatures[group[i]];
      std::erase_if(left, [&](int64_t other) {
        const bool is_near = (own ^ signatures[other]).count() <= reach;
        if (is_near) group.push_back(other);
        return is_near;
      });
    }
    for (int64_t& member : group) member = members[member];
  }
  std::ranges::stable_sort(groups, std::greater(), &Group::size);
  return groups;
}

std::vector<Group> near_duplicates(const Group& members, const std::vector<Signature>& signatures) {
  for (size_t reach = kNearBits;; reach /= 2) {
    std::vector<Group> groups = groups_within(reach, members, signatures);
    if (reach == 0 || groups[0].size() <= std::max(kLargestDominantGroup, members.size() / 2)) return groups;
  }
}

}  // namespace

std::vector<int8_t> assign_folds(const Features& features, const Standardizer& standardizer,
                                 const std::vector<bool>& stays_in) {
  std::map<int32_t, Group> classes;
  for (int64_t i = 0; i < features.size(); ++i) {
    if (features.has(i)) classes[features.split.labels[i]].push_back(i);
  }
  std::vector<int8_t> folds(features.size(), kFolds);
  std::array<size_t, kFolds> sizes{};
  for (auto& [label, members] : classes) {
    // The order of the digests is random, and does not depend on the files' names.
    std::ranges::stable_sort(members, {}, [&](int64_t index) { return features.split.digests[index]; });
    const std::vector<Group> groups =
        near_duplicates(members, signatures_of(members, features, standardizer));
    std::array<size_t, kFolds> in_class{};
    for (const Group& group : groups) {
      if (groups.size() == 1 || std::ranges::any_of(group, [&](int64_t index) { return stays_in[index]; }))
        continue;
      int8_t emptiest = 0;
      for (int8_t fold = 1; fold < kFolds; ++fold) {
        if (std::pair(in_class[fold], sizes[fold]) < std::pair(in_class[emptiest], sizes[emptiest]))
          emptiest = fold;
      }
      in_class[emptiest] += group.size();
      sizes[emptiest] += group.size();
      for (const int64_t index : group) folds[index] = emptiest;
    }
  }
  return folds;
}

}  // namespace gradus
