#include "data/layout/layout.h"

#include <algorithm>

#include "base/error.h"
#include "base/machine.h"
#include "base/text.h"
#include "data/layout/class_folders.h"
#include "data/layout/found_tables.h"
#include "data/layout/split_lists.h"
#include "data/layout/table_rows.h"

namespace gradus {
namespace {

Dataset finished(Dataset dataset, const Numbering& classes, const SourceOptions& options) {
  dataset.image = {0, 0, 3};
  dataset.classes = classes.names;
  order_classes(dataset, options.classes);
  return dataset;
}

/// Gives the first folder of a path, if that is named as a split.
TableRows::SplitOfFile split_in_path() {
  return [folder = std::string(), split = std::string()](std::string_view file) mutable {
    const std::string_view first = file.substr(0, file.find('/') + 1);
    if (first != folder) {
      folder = first;
      split = role_of(first) == SplitRole::none ? "" : first.substr(0, first.size() - 1);
    }
    return split;
  };
}

bool can_validate(const SplitFolder& split) {
  return split.role == SplitRole::validation || split.role == SplitRole::test;
}

class FolderReader {
 public:
  FolderReader(const fs::path& root, const Folder& tree, const SourceOptions& options)
      : root_(root),
        options_(options),
        layout_(root, tree, options),
        finder_(options.root.value_or(root), options.ignored, options.root ? nullptr : &tree),
        found_(root, tree, layout_, finder_, options) {}

  /// Nothing if there are neither pictures nor a table.
  std::optional<Dataset> read() && {
    const Names folders = class_names();
    const bool has_classes =
        !layout_.refusal &&
        (folders.size() > 1 || (folders.size() == 1 && std::ranges::count(options_.classes, folders[0]) > 0));
    const bool names_columns = !options_.label_columns.empty() || options_.file_column ||
                               options_.group_column || options_.split_column.value_or("off") != "off";
    const bool has_lists =
        options_.is_multi_label() && std::ranges::any_of(found_.tables, [](const FoundTable& found) {
          return !found.columns.refusal && !found.columns.is_guess;
        });
    if (options_.labels == "table" ||
        (options_.labels == "auto" && (!has_classes || names_columns || has_lists))) {
      if (const std::vector<const FoundTable*> tables = found_.choose(); !tables.empty())
        return from_tables(tables);
      if (options_.labels == "table" || options_.group_column)
        throw error(root_.string(), "holds no table of files and labels")
            .fix("give the table as the data, and this folder as data.root");
    }
    if (layout_.train().folders[0]->picture_count == 0) return std::nullopt;
    if (options_.labels == "names") return from_folders();
    if (layout_.refusal) throw Error(*layout_.refusal);
    if (options_.labels == "auto") {
      for (const FoundTable& table : found_.tables) check_against_folders(table, layout_, finder_);
    }
    return from_folders();
  }

 private:
  Names class_names() const {
    std::set<std::string> names;
    for (const ClassFolder& one : layout_.train().classes) {
      if (one.folder->picture_count > 0) names.insert(one.named->name);
    }
    return {names.begin(), names.end()};
  }

  TableRows::SplitOfFile split_of_file() const {
    if (options_.root || options_.split_column == "off") return {};
    return [this](std::string_view file) { return split_at(layout_, file); };
  }

  /// Those of the other tables, where the folders have no splits.
  SplitLists lists_beside(const std::vector<const FoundTable*>& used) {
    std::vector<const FoundTable*> others;
    for (const FoundTable& found : found_.tables) {
      if (std::ranges::count(used, &found) == 0) others.push_back(&found);
    }
    const bool may_split = !layout_.has_splits && options_.split_column != "off" && used.size() <= 1;
    SplitLists lists(may_split ? others : decltype(others)(), finder_);
    if (!lists.sources.empty()) dataset_.notes.push_back("the splits are from " + some_of(lists.sources));
    Names unused;
    for (const FoundTable* found : others) {
      if (std::ranges::count(lists.sources, found->name) == 0 &&
          (found->split.empty() || !layout_.has_splits))
        unused.push_back(found->name);
    }
    if (!unused.empty())
      dataset_.notes.push_back(fmt::format(
          "tables that name pictures and are not used: {}; see data.label_column", some_of(unused)));
    return lists;
  }

  Dataset from_tables(const std::vector<const FoundTable*>& tables) {
    const SplitLists lists = lists_beside(tables);
    TableRows::SplitOfFile splits = split_of_file();
    if (!lists.splits.empty()) splits = [&](std::string_view file) { return lists.split_of(file); };
    TableRows rows(finder_, options_, classes_, dataset_);
    Names names;
    for (const FoundTable* found : tables) {
      // A folder with nothing but test.csv is all that there is to train or to evaluate on.
      rows.read(found->table, found->columns, tables.size() == 1 ? "" : found->split, splits);
      names.push_back(found->name);
    }
    rows.deal();
    dataset_.notes.insert(dataset_.notes.begin(), "the labels are from " + some_of(names));
    for (const SplitFolder& split : std::span(layout_.splits).subspan(1)) {
      if (rows.has_file_in(split.folders[0]->path)) continue;
      const bool validates = dataset_.validation.size() == 0 && can_validate(split) && !split.classes.empty();
      if (validates)
        dataset_.validation = ClassReader(root_, options_, classes_, dataset_).read(split, /*trains=*/false);
      if (!validates) dataset_.unused_splits.push_back(split.name);
    }
    return finished(std::move(dataset_), classes_, options_);
  }

  Dataset from_folders() {
    dataset_.notes = layout_.notes;
    ClassReader reader(root_, options_, classes_, dataset_);
    dataset_.train = reader.read(layout_.train(), /*trains=*/true);
    if (dataset_.train.size() == 0 ||
        (options_.classes.empty() &&
         std::ranges::equal(dataset_.train.labels,
                            std::vector(dataset_.train.size(), dataset_.train.labels[0]))))
      throw without_classes();
    if (const SplitLists lists = lists_beside({}); !lists.splits.empty()) {
      divide_by(lists);
    } else {
      read_validation(reader);
    }
    reader.finish();
    return finished(std::move(dataset_), classes_, options_);
  }

  /// A picture that is in no list trains.
  void divide_by(const SplitLists& lists) {
    const auto chosen = [&](const SplitChoice& choice, const std::string& usual) {
      return choice.name.empty() ? usual : expect_split(root_.string(), lists.splits, choice.name);
    };
    const std::string usual_train = *std::ranges::find(lists.splits, SplitRole::train, role_in);
    const Split whole = dataset_.train;
    const auto part = [&](const std::string& split) {
      std::vector<int64_t> members;
      for (int64_t i = 0; i < whole.size(); ++i) {
        const std::string own =
            lists.split_of(fs::path(whole.place(i)).lexically_relative(finder_.root()).string());
        if ((own.empty() ? usual_train : own) == split) members.push_back(i);
      }
      std::erase(dataset_.unused_splits, split);
      return subset(whole, std::move(members));
    };
    dataset_.unused_splits = lists.splits;
    dataset_.train = part(chosen(options_.splits.train, usual_train));
    dataset_.validation = part(chosen(options_.splits.validation, usual_validation(lists.splits)));
    if (dataset_.train.size() == 0) throw without_classes();
  }

  void read_validation(ClassReader& reader) {
    Names names;
    for (const SplitFolder& split : layout_.splits) names.push_back(split.name);
    const auto chosen = [&](const SplitChoice& choice) {
      return choice.name.empty() ? "" : expect_split(root_.string(), names, choice.name);
    };
    chosen(options_.splits.train);
    const std::string validation = chosen(options_.splits.validation);
    if (validation == layout_.train().name) dataset_.validation = dataset_.train;
    for (const SplitFolder& split : std::span(layout_.splits).subspan(1)) {
      if (dataset_.validation.size() == 0 &&
          (validation.empty() ? can_validate(split) : split.name == validation)) {
        dataset_.validation = reader.read(split, /*trains=*/false);
        if (dataset_.validation.size() == 0) dataset_.validation = labelled_by_table(split);
        if (dataset_.validation.size() > 0) continue;
        const std::string cause = "has neither class folders nor a table of labels";
        if (!validation.empty())
          throw Error((root_ / split.folders[0]->path).string(), cause).fix("choose another data.val_split");
        dataset_.notes.push_back(fmt::format("\"{}\" {}, so it cannot validate", split.name, cause));
      }
      dataset_.unused_splits.push_back(split.name);
    }
  }

  /// Empty if no table labels its pictures.
  Split labelled_by_table(const SplitFolder& split) {
    for (const FoundTable& found : found_.tables) {
      const bool is_its_own =
          found.split == split.name || (found.table.folder.empty() && role_in(found.split) == split.role);
      if (!is_its_own && !found.split.empty()) continue;
      // A test set's table often has other columns, and no labels.
      const bool is_sure = !found.columns.refusal && !found.columns.is_guess;
      if (!is_sure && (!is_its_own || split.role != SplitRole::validation ||
                       (found.columns.refusal && !found.columns.is_unclear)))
        continue;
      Dataset remarks;
      TableRows rows(finder_, options_, classes_, remarks);
      TableColumns columns = found.columns;
      columns.split.reset();
      rows.read(found.table, columns, is_its_own ? split.name : "", split_of_file());
      Split labelled = rows.take_split(split.name);
      if (labelled.size() == 0) continue;
      dataset_.notes.push_back(fmt::format(R"(the labels of "{}" are from "{}")", split.name, found.name));
      return labelled;
    }
    if (found_.failure && split.role == SplitRole::validation) throw Error(*found_.failure);
    return {};
  }

  Error without_classes() const {
    const Folder& top = *layout_.train().folders[0];
    std::map<std::string, int64_t> counts;
    top.walk([&](const Folder& folder) {
      for (const std::string& picture : folder.pictures) ++counts[label_in_name(picture)];
    });
    Names starts;
    for (const auto& [start, count] : counts) starts.push_back(start);
    std::string fix = "give each class a folder, or put a CSV file of files and labels beside the pictures";
    if (options_.labels != "names" && starts.size() > 1 && !counts.contains("") &&
        2 * std::ssize(starts) <= top.picture_count)
      fix = fmt::format("if the classes are {}, as the files' names begin, add --data.labels=names; or {}",
                        some_of(starts), fix);
    if (dataset_.train.size() > 0)
      return error(root_.string(), "has pictures of one class only, {}",
                   some_of({classes_.names[dataset_.train.labels[0]]}))
          .fix(fix);

    Names folders;
    for (const SplitFolder& split : layout_.splits) folders.push_back(split.name);
    if (!layout_.has_splits) folders = names_of_folders(top.with_pictures());
    if (folders.empty())
      return error(root_.string(), "has pictures, but no folders of classes and no table of labels").fix(fix);
    return error(root_.string(), "holds {}, which are {} without labels, and no classes", some_of(folders),
                 layout_.has_splits ? "splits" : "batches of pictures")
        .fix(fix + (folders.size() > 1 && !layout_.has_splits
                        ? "; if these folders are the classes, add --data.labels=folders"
                        : ""));
  }

  const fs::path& root_;
  const SourceOptions& options_;
  FolderLayout layout_;
  PictureFinder finder_;
  FoundTables found_;
  Numbering classes_;
  Dataset dataset_;
};

}  // namespace

std::optional<Dataset> read_picture_folder(const fs::path& folder, const SourceOptions& options) {
  std::optional<Dataset> dataset;
  {
    const Folder tree = read_tree(folder, options.ignored);
    if (!tree.failure.empty())
      throw error(folder.string(), "cannot be read: {}", tree.failure).fix("check its permissions");
    if (tree.picture_count > 0 || options.root) dataset = FolderReader(folder, tree, options).read();
  }
  trim_heap();  // The heap would hold on to the names for the whole run.
  return dataset;
}

Dataset read_label_table(const fs::path& table, const SourceOptions& options) {
  Dataset dataset;
  Numbering classes;
  {
    PictureFinder finder(options.root.value_or(table.parent_path()), options.ignored);
    const std::optional<Table> read = Table::read(table, "", finder, options);
    if (!read) {
      throw error(table.string(),
                  "has no header of a file and a label, and its first rows name no picture in {}",
                  finder.absolute_root())
          .fix(
              "begin it with the line file,label; if the pictures lie elsewhere, name their folder in "
              "data.root");
    }
    TableRows rows(finder, options, classes, dataset);
    rows.read(*read, TableColumns(*read, options, options.classes), "",
              options.split_column == "off" ? TableRows::SplitOfFile() : split_in_path());
    rows.deal();
  }
  trim_heap();
  return finished(std::move(dataset), classes, options);
}

}  // namespace gradus
