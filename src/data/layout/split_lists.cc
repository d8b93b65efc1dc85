#include "data/layout/split_lists.h"

#include <algorithm>

#include "base/text.h"

namespace gradus {

SplitLists::SplitLists(const std::vector<const FoundTable*>& tables, PictureFinder& finder) {
  bool agree = true;
  for (const FoundTable* found : tables) {
    const Table& table = found->table;
    if (found->split.empty() && !found->columns.split) continue;
    sources.push_back(found->name);
    RowReader reader = table.rows();
    for (CsvRow row; agree && reader.next(row);) {
      if (row.line < table.first_line) continue;
      row.fields.resize(std::max(table.width, row.fields.size()));
      const std::string split =
          found->columns.split ? lower_case(found->columns.split_of(row)) : found->split;
      const PictureFinder::Found file = finder.find(row.fields[table.file], {table.folder, role_in(split)});
      if (!file || role_in(split) == SplitRole::none) continue;
      const size_t number = std::ranges::find(splits, split) - splits.begin();
      if (number == splits.size()) splits.push_back(split);
      agree = by_file_.emplace(file.name, number).first->second == number;
    }
  }
  const auto has = [&](SplitRole role) { return std::ranges::count(splits, role, role_in) > 0; };
  if (agree && has(SplitRole::train) && (has(SplitRole::validation) || has(SplitRole::test))) return;
  splits = sources = {};
  by_file_.clear();
}

std::string SplitLists::split_of(std::string_view file) const {
  const auto found = by_file_.find(std::string(file));
  return found == by_file_.end() ? "" : splits[found->second];
}

}  // namespace gradus
