#include "data/layout/found_tables.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "data/sources/picture_files.h"

namespace gradus {
namespace {

/// A folder with more has a file for each picture, as for boxes or captions.
constexpr int64_t kMaxTablesInFolder = 50;

bool may_hold_labels(const std::string& name) {
  const std::string lower = lower_case(name);
  const auto mentions = [&](const char* word) { return lower.find(word) != std::string::npos; };
  return is_table_name(name) &&
         std::ranges::none_of(
             std::array{"submission", "readme", "license", "licence", "attribution", "credits"}, mentions);
}

/// Most JSON files are no tables, and some are huge.
bool starts_as_list(const fs::path& file) {
  char first = 0;
  std::ifstream(file) >> first;
  return first == '[';
}

std::string split_named_in(const std::string& name) {
  constexpr std::array kNames{"", "train", "validation", "test", "unlabelled"};
  return kNames[static_cast<size_t>(role_in(name))];
}

}  // namespace

FoundTables::FoundTables(const fs::path& root, const Folder& tree, const FolderLayout& layout,
                         PictureFinder& finder, const SourceOptions& options) {
  std::set<const Folder*> class_folders;
  Names classes = options.classes;
  for (const SplitFolder& split : layout.splits) {
    for (const ClassFolder& one : split.classes) {
      if (one.named->picture_count == 0) continue;
      if (options.labels != "table") class_folders.insert(one.named);
      if (&split == &layout.train()) classes.push_back(one.named->name);
    }
  }
  const std::function<void(const Folder&)> search = [&](const Folder& folder) {
    const bool is_class = class_folders.contains(&folder);
    const bool has_few =
        !is_class && std::ranges::count_if(folder.others, is_table_name) <= kMaxTablesInFolder;
    for (const std::string& name : folder.others) {
      const fs::path file = root / folder.path / name;
      const std::string lower = lower_case(name);
      const bool may_be_prose = lower.ends_with(".txt") || lower.ends_with(".json");
      if (!may_hold_labels(name) || (may_be_prose && !has_few) || size_of_file(file) <= 0 ||
          (lower.ends_with(".json") && !starts_as_list(file)))
        continue;
      try {
        std::optional<Table> table = Table::read(file, options.root ? "" : folder.path, finder, options);
        if (!table) continue;
        const TableColumns columns(*table, options, classes);
        std::string split = split_at(layout, folder.path);
        if (split.empty()) split = split_named_in(name);
        tables.push_back({std::move(*table), columns, folder.path + name, split});
      } catch (const Error& fault) {
        // A test set's table often lacks the columns that the settings name.
        if (!failure && role_in(name) < SplitRole::test &&
            (!may_be_prose || role_in(name) != SplitRole::none))
          failure = fault;
      }
    }
    for (const Folder& inner : std::span(folder.folders).first(is_class ? 0 : folder.folders.size()))
      search(inner);
  };
  search(tree);
}

std::vector<const FoundTable*> FoundTables::choose() const {
  const auto trains = [](const FoundTable& found) { return role_in(found.split) == SplitRole::train; };
  // Beside a table whose labels are headed as such, one of sizes or boxes is no rival.
  const bool has_sure_one = std::ranges::any_of(tables, [](const FoundTable& found) {
    return !found.columns.refusal && !found.columns.is_guess && !found.table.header.fields.empty() &&
           role_in(found.split) <= SplitRole::train;
  });
  const auto may_label = [&](const FoundTable& found) {
    return (!found.columns.refusal || found.columns.is_unclear) && !(has_sure_one && found.columns.is_guess);
  };
  const bool has_one_for_training =
      std::ranges::any_of(tables, [&](const FoundTable& found) { return trains(found) && may_label(found); });
  std::map<std::pair<std::string, std::string>, std::vector<const FoundTable*>> rivals;
  for (const FoundTable& found : tables) {
    if (!may_label(found)) continue;
    const bool is_clear = !found.columns.is_unclear;
    if (found.split.empty() ? has_one_for_training : !is_clear && role_in(found.split) >= SplitRole::test)
      continue;
    rivals[{found.split, fs::path(found.name).parent_path().string()}].push_back(&found);
  }
  std::vector<const FoundTable*> chosen;
  for (auto& [place, some] : rivals) {
    const auto is_unclear = [](const FoundTable* found) { return found->columns.is_unclear; };
    const auto is_sure = [](const FoundTable* found) {
      return !found->columns.is_unclear && !found->columns.is_guess;
    };
    if (std::ranges::any_of(some, is_sure)) std::erase_if(some, is_unclear);
    if (some.size() > 1) {
      throw error(some[0]->table.source, "may give the labels, and so may {}", some[1]->table.source)
          .fix("give the right one as the data, or name the other in --data.ignore");
    }
    chosen.push_back(some[0]);
  }
  std::ranges::stable_partition(chosen, [&](const FoundTable* found) { return trains(*found); });
  if (failure && (chosen.empty() || !(trains(*chosen[0]) || chosen[0]->split.empty()))) throw Error(*failure);
  return chosen;
}

std::string split_at(const FolderLayout& layout, std::string_view path) {
  if (!layout.has_splits) return "";
  for (const SplitFolder& split : layout.splits) {
    const auto holds = [&](const Folder* folder) { return path.starts_with(folder->path); };
    if (split.role != SplitRole::none && std::ranges::any_of(split.folders, holds)) return split.name;
  }
  return "";
}

void check_against_folders(const FoundTable& found, const FolderLayout& layout, PictureFinder& finder) {
  const Table& table = found.table;
  if (found.columns.refusal) return;
  std::map<std::string_view, const std::string*> class_at;
  for (const SplitFolder& split : layout.splits) {
    for (const ClassFolder& one : split.classes) class_at[one.folder->path] = &one.named->name;
  }
  const auto class_of = [&](std::string_view path) -> const std::string* {
    const auto after = class_at.upper_bound(path);
    return after != class_at.begin() && path.starts_with(std::prev(after)->first) ? std::prev(after)->second
                                                                                  : nullptr;
  };

  // The two agree if each label goes with one folder, whatever they are called.
  std::map<std::string, std::string> class_of_label;
  std::map<std::string, std::string> label_of_class;
  std::optional<Error> conflict;
  size_t rows = 0;
  RowReader reader = table.rows();
  for (CsvRow row; reader.next(row);) {
    if (row.line < table.first_line) continue;
    row.fields.resize(std::max(table.width, row.fields.size()));
    const std::string label = found.columns.label_of(table, row).value_or("");
    const std::string& cell = row.fields[table.file];
    const std::string* folder = class_of(table.folder + cell);
    if (folder == nullptr)
      folder = class_of(finder.find(cell, {table.folder, role_in(found.split), label}).name);
    if (folder == nullptr || label.empty()) continue;
    ++rows;
    const bool has_same_class = class_of_label.emplace(label, *folder).first->second == *folder;
    if ((label_of_class.emplace(*folder, label).first->second == label && has_same_class) || conflict)
      continue;
    conflict = error(fmt::format("{}:{}", table.source, row.line),
                     "the table and the folders label the pictures in different ways, as with \"{:.200}\" in "
                     "\"{}\", which is \"{:.200}\" here",
                     cell, *folder, label)
                   .fix("choose with --data.labels=table or --data.labels=folders");
  }
  // Captions and addresses do not repeat.
  if (conflict && (table.column_headed(kLabelHeadings) || 2 * class_of_label.size() <= rows))
    throw Error(*conflict);
}

}  // namespace gradus
