#include "train/probe/folds.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <numeric>

#include "base/random.h"
#include "base/signals.h"
#include "data/labels.h"

namespace gradus {
namespace {

constexpr size_t kSignatureBits = 256;
/// A SimHash: the share of the bits in which two differ is about the angle between their vectors, over pi.
using Signature = std::array<uint64_t, kSignatureBits / 64>;
using Group = std::vector<int64_t>;

/// That of a cosine of 0.85. Copies, mirror images and slight crops are closer, and other pictures of a class
/// farther.
constexpr int kNearBits = 45;
/// A larger group that has most of its class is a chain of pictures that are each like the next.
constexpr size_t kLargestDominantGroup = 20;
/// The variance of the features among copies of one picture, at most. That of the whole split is 1.
constexpr double kVarianceOfCopies = 0.1;

/// Sets that can be joined.
class UnionFind {
 public:
  explicit UnionFind(size_t size) : parents_(size) { std::iota(parents_.begin(), parents_.end(), 0); }
  int64_t root_of(int64_t i) {
    while (parents_[i] != i) i = parents_[i] = parents_[parents_[i]];
    return i;
  }
  void join(int64_t a, int64_t b) { parents_[root_of(a)] = root_of(b); }

 private:
  Group parents_;
};

/// The largest first.
std::vector<Group> without_empty(std::vector<Group> groups) {
  std::erase(groups, Group());
  std::ranges::stable_sort(groups, std::greater(), &Group::size);
  return groups;
}

std::vector<float> centre_of(const Group& members, const Features& features,
                             const Standardizer& standardizer) {
  std::vector<float> row(features.width());
  std::vector<float> centre(row.size());
  for (const int64_t index : members) {
    standardizer.read(features, index, row);
    for (size_t j = 0; j < row.size(); ++j) centre[j] += row[j] / static_cast<float>(members.size());
  }
  return centre;
}

/// The mean square of each member's offset from the centre.
std::vector<double> spreads_around(const std::vector<float>& centre, const Group& members,
                                   const Features& features, const Standardizer& standardizer) {
  std::vector<float> row(features.width());
  std::vector<double> spreads;
  for (const int64_t index : members) {
    standardizer.read(features, index, row);
    double squares = 0;
    for (size_t j = 0; j < row.size(); ++j) squares += (row[j] - centre[j]) * (row[j] - centre[j]);
    spreads.push_back(squares / static_cast<double>(row.size()));
  }
  return spreads;
}

/// If most of the members are nearly one picture, takes those out and returns them. Signatures cannot find
/// them, because the mean of the members is then that picture.
Group take_dominant_copies(Group& members, const Features& features, const Standardizer& standardizer) {
  if (members.size() < 2) return {};
  const size_t majority = members.size() / 2 + 1;
  Group core = members;
  std::vector<double> spreads;
  for (int round = 0; round < 3; ++round) {  // The mean of the nearer half moves toward the copies.
    spreads = spreads_around(centre_of(core, features, standardizer), members, features, standardizer);
    core.resize(members.size());
    std::iota(core.begin(), core.end(), 0);
    std::ranges::stable_sort(core, {}, [&](int64_t i) { return spreads[i]; });
    core.resize(majority);
    for (int64_t& position : core) position = members[position];
  }
  // A few examples lie closer to their own mean than their variance says.
  const double reach = kVarianceOfCopies * (1 - 1.0 / static_cast<double>(majority));
  Group copies;
  Group others;
  for (size_t i = 0; i < members.size(); ++i) (spreads[i] < reach ? copies : others).push_back(members[i]);
  if (copies.size() < majority) return {};
  members = std::move(others);
  return copies;
}

/// Of the features less their mean over the members, so that what a whole class shares makes no pictures
/// alike.
std::vector<Signature> signatures_of(const Group& members, const Features& features,
                                     const Standardizer& standardizer) {
  std::vector<float> row(features.width());
  const std::vector<float> centre = centre_of(members, features, standardizer);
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
    for (size_t bit = 0; bit < kSignatureBits; ++bit)
      signature[bit / 64] |= uint64_t{sides[bit] > 0 ? 1U : 0U} << bit % 64;
  }
  return signatures;
}

int bits_between(const Signature& a, const Signature& b) {
  int bits = 0;
  for (size_t word = 0; word < a.size(); ++word) bits += std::popcount(a[word] ^ b[word]);
  return bits;
}

/// The connected components of the members that are within `reach` bits of each other, the largest first. As
/// in Charikar's search (2002), the signatures are sorted by different bits, and only neighbours are
/// compared.
std::vector<Group> groups_within(int reach, const Group& members, const std::vector<Signature>& signatures) {
  constexpr int kOrders = 16;
  constexpr int64_t kNeighbours = 64;
  UnionFind sets(members.size());
  Group order(members.size());
  std::iota(order.begin(), order.end(), 0);
  for (int turn = 0; turn < kOrders; ++turn) {
    if (stop_requested()) throw Stopped();
    std::ranges::stable_sort(order, {},
                             [&](int64_t i) { return std::rotl(signatures[i][turn % 4], 16 * (turn / 4)); });
    for (int64_t a = 0; a < std::ssize(order); ++a) {
      for (int64_t b = std::max<int64_t>(0, a - kNeighbours); b < a; ++b) {
        if (bits_between(signatures[order[a]], signatures[order[b]]) <= reach) sets.join(order[a], order[b]);
      }
    }
  }
  std::vector<Group> groups(members.size());
  for (int64_t i = 0; i < std::ssize(members); ++i) groups[sets.root_of(i)].push_back(members[i]);
  return without_empty(std::move(groups));
}

/// The largest group comes first.
std::vector<Group> near_duplicates(Group members, const Features& features,
                                   const Standardizer& standardizer) {
  std::vector<Group> groups;
  for (Group copies; !(copies = take_dominant_copies(members, features, standardizer)).empty();)
    groups.push_back(copies);
  const std::vector<Signature> signatures = signatures_of(members, features, standardizer);
  for (int reach = kNearBits; !members.empty(); reach /= 2) {
    const std::vector<Group> found = groups_within(reach, members, signatures);
    if (reach > 0 && found[0].size() > std::max(kLargestDominantGroup, members.size() / 2)) continue;
    groups.insert(groups.end(), found.begin(), found.end());
    break;
  }
  return groups;
}

/// Joins the groups that have examples of one group of data.group_column.
std::vector<Group> joined_by_column(const std::vector<Group>& groups, const Split& split) {
  UnionFind sets(groups.size());
  std::map<uint64_t, int64_t> first_with;
  for (int64_t i = 0; i < std::ssize(groups); ++i) {
    for (const int64_t index : groups[i])
      sets.join(i, first_with.emplace(split.groups[index], i).first->second);
  }
  std::vector<Group> joined(groups.size());
  for (int64_t i = 0; i < std::ssize(groups); ++i)
    std::ranges::copy(groups[i], std::back_inserter(joined[sets.root_of(i)]));
  return without_empty(std::move(joined));
}

}  // namespace

std::vector<int8_t> assign_folds(const Features& features, const Standardizer& standardizer,
                                 const std::vector<bool>& stays_in) {
  const Split& split = features.split;
  const std::vector<int32_t> strata = strata_of(split);
  std::map<int32_t, Group> classes;
  for (int64_t i = 0; i < features.size(); ++i) {
    if (features.has(i)) classes[strata[i]].push_back(i);
  }
  std::vector<Group> groups;
  for (auto& [stratum, members] : classes) {
    // The order of the digests is random, and does not depend on the files' names.
    std::ranges::stable_sort(members, {}, [&](int64_t index) { return split.digests[index]; });
    std::ranges::move(near_duplicates(members, features, standardizer), std::back_inserter(groups));
  }
  if (!split.groups.empty()) groups = joined_by_column(groups, split);

  std::vector<int8_t> folds(features.size(), kFolds);
  std::array<size_t, kFolds> sizes{};
  std::map<int32_t, std::array<size_t, kFolds>> in_class;
  for (const Group& group : groups) {
    std::map<int32_t, size_t> counts;
    for (const int64_t index : group) ++counts[strata[index]];
    if (std::ranges::any_of(counts,
                            [&](const auto& own) { return own.second == classes[own.first].size(); }) ||
        std::ranges::any_of(group, [&](int64_t index) { return stays_in[index]; }))
      continue;
    const auto crowding = [&](int8_t fold) {
      size_t classmates = 0;
      for (const auto& [stratum, count] : counts) classmates += count * in_class[stratum][fold];
      return std::pair(classmates, sizes[fold]);
    };
    int8_t emptiest = 0;
    for (int8_t fold = 1; fold < kFolds; ++fold) {
      if (crowding(fold) < crowding(emptiest)) emptiest = fold;
    }
    for (const auto& [stratum, count] : counts) in_class[stratum][emptiest] += count;
    sizes[emptiest] += group.size();
    for (const int64_t index : group) folds[index] = emptiest;
  }
  return folds;
}

std::vector<std::pair<int64_t, int64_t>> find_copies(const Features& features,
                                                     const Standardizer& standardizer) {
  constexpr int kCopyBits = 28;
  constexpr double kCopyCosine = 0.95;
  constexpr size_t kCompared = 16;
  constexpr size_t kMaxPairs = 1000;
  Group members;
  for (int64_t i = 0; i < features.size(); ++i) {
    if (features.has(i)) members.push_back(i);
  }
  std::vector<float> a(features.width());
  std::vector<float> b(features.width());
  const auto are_copies = [&](int64_t first, int64_t second) {
    standardizer.read(features, first, a);
    standardizer.read(features, second, b);
    const auto product = [](const auto& x, const auto& y) {
      return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
    };
    return product(a, b) > kCopyCosine * std::sqrt(product(a, a) * product(b, b));
  };
  std::vector<std::pair<int64_t, int64_t>> pairs;
  for (const Group& group :
       groups_within(kCopyBits, members, signatures_of(members, features, standardizer))) {
    for (size_t i = 1; i < group.size() && pairs.size() < kMaxPairs; ++i) {
      const auto earlier = std::span(group).first(std::min(i, kCompared));
      const auto twin = std::ranges::find_if(earlier, [&](int64_t other) {
        return features.split.labels[other] != features.split.labels[group[i]] && are_copies(other, group[i]);
      });
      if (twin != earlier.end()) pairs.emplace_back(*twin, group[i]);
    }
  }
  return pairs;
}

}  // namespace gradus
