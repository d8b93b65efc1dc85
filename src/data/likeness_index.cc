#include "data/likeness_index.h"

#include <algorithm>

namespace gradus {
namespace {

constexpr auto kOrder = [](const auto& entry) { return std::pair(entry.hash, entry.brightness); };

}  // namespace

LikenessIndex::LikenessIndex(std::vector<Likeness> pictures) : pictures_(std::move(pictures)) {
  for (int32_t position = 0; position < std::ssize(pictures_); ++position) {
    const auto hashes = pictures_[position].hashes();
    for (size_t i = 0; i < tables_.size(); ++i)
      tables_[i].push_back({hashes[i], pictures_[position].brightness(), position});
  }
  for (std::vector<Entry>& table : tables_) std::ranges::sort(table, {}, kOrder);
}

std::vector<int32_t> LikenessIndex::candidates(const Likeness& picture) const {
  const auto hashes = picture.hashes();
  std::vector<int32_t> found;
  std::vector<bool> is_found(pictures_.size());
  for (size_t i = 0; i < tables_.size(); ++i) {
    const auto bound = [&](float reach) {
      return std::ranges::lower_bound(tables_[i], std::pair(hashes[i], picture.brightness() + reach), {},
                                      kOrder);
    };
    for (const Entry& entry :
         std::span(bound(-Likeness::kBrightnessReach), bound(Likeness::kBrightnessReach))) {
      if (!is_found[entry.position]) found.push_back(entry.position);
      is_found[entry.position] = true;
    }
  }
  return found;
}

}  // namespace gradus
