#include "data/layout/table_rows.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "data/labels.h"
#include "data/layout/label_lists.h"

namespace gradus {
namespace {

constexpr int64_t kFaultsShown = 8;

std::string quoted_field(std::string_view field) {
  constexpr size_t kLongest = 200;
  return fmt::format("\"{}{}\"", field.substr(0, kLongest), field.size() > kLongest ? "..." : "");
}

}  // namespace

void TableRows::read(const Table& table, const TableColumns& columns, const std::string& split,
                     const SplitOfFile& split_of_file) {
  if (columns.refusal) throw Error(*columns.refusal);
  sources_.push_back(table.source);
  const std::string note =
      fmt::format("columns that are not used: {}; data.split_column and data.group_column can name one",
                  some_of(columns.unused));
  if (!columns.unused.empty() && !columns.split && std::ranges::count(dataset_.notes, note) == 0)
    dataset_.notes.push_back(note);
  if (columns.kind == TableColumns::Kind::one_hot) {
    for (const size_t column : columns.labels) one_hot_classes_.push_back(printable(table.name_of(column)));
  }
  RowReader reader = table.rows();
  std::vector<CsvRow> above;
  for (CsvRow row; reader.next(row);) {
    if (row.line < table.first_line) {
      above.push_back(row);
    } else if (row.fields != table.header.fields) {  // Tables that were joined repeat it.
      add(row, table, columns, split, split_of_file);
    }
  }
  if (table.has_known_header || columns.kind == TableColumns::Kind::one_hot) return;
  // What seemed a title or a header is a row after all if it has one of the labels.
  for (CsvRow& row : above) {
    if (columns.labels[0] < row.fields.size() && cells_.numbers.contains(row.fields[columns.labels[0]]))
      add(row, table, columns, split, split_of_file);
  }
}

void TableRows::add(CsvRow& row, const Table& table, const TableColumns& columns, const std::string& split,
                    const SplitOfFile& split_of_file) {
  const auto source = static_cast<int32_t>(sources_.size() - 1);
  while (!row.fields.empty() && row.fields.back().empty()) row.fields.pop_back();
  if (row.fields.size() > table.width && columns.kind != TableColumns::Kind::words) {
    return fault(source, row.line, fmt::format("has {} fields, not {}", row.fields.size(), table.width),
                 "put quotation marks around a field that holds the separator");
  }
  row.fields.resize(std::max(table.width, row.fields.size()));
  const std::optional<std::string> label = columns.label_of(table, row);
  if (!label)
    return fault(source, row.line, "a one-hot column is neither 0 nor 1",
                 "mend it, or name the label's column in data.label_column");
  if (label->find_first_of("\r\n") != std::string::npos)
    return fault(source, row.line, "the label has a line break", "check the quotation marks");
  std::string own_split = columns.split ? columns.split_of(row) : split;
  if (columns.split && role_named(lower_case(own_split)) != SplitRole::none)
    own_split = lower_case(own_split);
  if (columns.split && role_named(own_split) == SplitRole::none && options_.splits.validation.name.empty()) {
    return fault(
        source, row.line, quoted_field(own_split) + " is no split",
        "write train, val or test; or name the value that validates in data.val_split, and the others train");
  }

  const std::string& cell = row.fields[table.file];
  const PictureFinder::Found file =
      finder_.find(cell, {table.folder, own_split.empty() ? table.role : role_named(own_split), *label});
  if (file.is_ignored) return;
  if (!file.rival.empty()) {
    return fault(source, row.line,
                 fmt::format("{} may be {} or {}", quoted_field(cell), quoted_field(file.name),
                             quoted_field(file.rival)),
                 "name the pictures' folder in data.root, or leave the other out with data.ignore");
  }
  // The pictures of a test set without labels need not be there.
  if (!file && (!label->empty() || role_in(own_split) < SplitRole::test)) missing(source, row.line, cell);
  if (!file) return;
  const int32_t folder =
      folders_.of(fmt::format("{} {}", source, cell.substr(0, cell.find_last_of("/\\") + 1)));
  if (file.is_exact) exact_folders_.insert(folder);
  if (own_split.empty() && !columns.split && split_of_file) {
    own_split = split_of_file(file.name);
    are_splits_inferred_ = true;
  }
  const std::string group = columns.group ? row.fields[*columns.group] : "";
  files_.add(file.name);
  rows_.push_back(
      {source, static_cast<int32_t>(row.line), cells_.of(*label),
       splits_.of(own_split.empty() ? "train" : own_split), file.is_exact ? -1 : folder, file.bytes,
       columns.group ? derive_key(group.empty() ? 1 : 0, group.empty() ? file.name : group) | 1 : 0});
}

SplitRole TableRows::role_named(const std::string& split) {
  const auto known = roles_.find(split);
  return known != roles_.end() ? known->second : roles_[split] = role_in(split);
}

void TableRows::fault(int32_t source, int64_t line, std::string_view cause, std::string_view fix) {
  if (fault_count_ == 0) faulty_source_ = source;
  if (++fault_count_ > kFaultsShown) return;
  causes_.push_back(
      fmt::format("{}line {}: {}", source == faulty_source_ ? "" : sources_[source] + ", ", line, cause));
  if (std::ranges::count(fixes_, fix) == 0) fixes_.emplace_back(fix);
}

void TableRows::missing(int32_t source, int64_t line, std::string_view file) {
  if (options_.skips_missing) return;
  fault(source, line, "there is no file " + quoted_field(file),
        fmt::format("mend or remove the row (paths start at {}, unless data.root names another folder)",
                    finder_.absolute_root()));
}

void TableRows::throw_if_faulty() const {
  if (fault_count_ == 0) return;
  const std::string more = fault_count_ > kFaultsShown
                               ? fmt::format("; and {} more", with_commas(fault_count_ - kFaultsShown))
                               : "";
  throw error(sources_[faulty_source_], "{}{}", join(causes_, "; "), more).fix(join(fixes_, "; "));
}

/// In the order of their files' names, so that sorting a table changes nothing.
void TableRows::sort_rows() {
  std::vector<int32_t> order(rows_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int32_t i) { return std::pair(files_[i], i); });
  for (const int32_t i : order) {
    const Row& row = rows_[i];
    // Where its neighbours lie as they are written, a file of its name elsewhere is another picture.
    if (exact_folders_.contains(row.folder)) {
      missing(row.source, row.line, files_[i].substr(files_[i].rfind('/') + 1));
    } else if (by_file_.empty() || files_[by_file_.back()[0]] != files_[i]) {
      by_file_.push_back({i});
    } else if (const Row& first = rows_[by_file_.back()[0]]; first.split != row.split) {
      fault(row.source, row.line,
            fmt::format("{} has another split on line {}", quoted_field(files_[i]), first.line),
            "keep each file in one split");
    } else if (first.cell == row.cell) {
      ++repeated_;
    } else if (options_.is_multi_label()) {
      by_file_.back().push_back(i);
    } else {
      fault(row.source, row.line,
            fmt::format("{} has another label on line {}", quoted_field(files_[i]), first.line),
            "keep one row for each file; or, if pictures have several labels, add --task=multi_label");
    }
  }
  if (repeated_ > 0)
    dataset_.notes.push_back(fmt::format("rows that repeat another and count once: {}", repeated_));
}

void TableRows::read_cells() {
  const std::set<std::string> listed(options_.classes.begin(), options_.classes.end());
  Names plain = cells_.names;
  std::erase_if(plain,
                [&](const std::string& cell) { return listed.contains(cell) || bracketed_list(cell); });
  const char separator = list_separator(plain);
  const bool has_row_for_each_label =
      std::ranges::any_of(by_file_, [](const auto& rows) { return rows.size() > 1; });
  const bool splits_cells =
      options_.is_multi_label() && (separator != ' ' || !has_row_for_each_label || seeming_list(plain));
  for (const std::string& cell : cells_.names) {
    std::optional<Names> list = listed.contains(cell) ? Names{cell} : bracketed_list(cell);
    if (list && list->size() != 1 && options_.task == "single_label" && one_hot_classes_.empty())
      list.reset();
    if (!list) list = splits_cells || cell.empty() ? split_list(cell, separator) : Names{cell};
    std::ranges::transform(*list, list->begin(), printable);
    lists_.push_back(std::move(*list));
  }
  if (one_hot_classes_.empty()) read_one_hot_vectors(lists_);
  const std::optional<std::string> list =
      options_.task || !listed.empty() ? std::nullopt : seeming_list(plain);
  if (!list) return;
  const Row& row = *std::ranges::find(rows_, cells_.numbers.at(*list), &Row::cell);
  throw error(fmt::format("{}:{}", sources_[row.source], row.line),
              "{} may be the labels {}, or the name of one class", quoted_field(*list),
              some_of(split_list(*list, separator)))
      .fix("add --task=multi_label for several labels, or --task=single_label for one class");
}

std::vector<int32_t> TableRows::labels_of(const Row& row, const std::set<std::string>& allowed) {
  const Names& names = lists_[row.cell];
  if (!options_.is_multi_label() && names.size() != 1) {
    fault(row.source, row.line, names.empty() ? "the label is empty" : "has the labels " + some_of(names),
          "give each row one label; or, if pictures may have several or none, add --task=multi_label");
  }
  std::vector<int32_t> labels;
  for (const std::string& name : names) {
    if (allowed.empty() || allowed.contains(name)) {
      labels.push_back(classes_.of(name));
    } else if (options_.classes.empty()) {
      fault(row.source, row.line,
            fmt::format("the label {} is not among the training folders", quoted_field(name)),
            "write the labels as the folders are named, or name their column in data.label_column");
    } else {
      fault(row.source, row.line, fmt::format("the label {} is not in data.classes", quoted_field(name)),
            "mend the label, or add it to the list");
    }
  }
  return labels;
}

Split TableRows::make_split(const Wanted& is_wanted, std::string origin,
                            const std::set<std::string>& allowed) {
  std::vector<bool> wanted;
  for (const std::string& split : splits_.names) wanted.push_back(is_wanted(split));
  PictureFiles files(finder_.root());
  std::vector<std::vector<int32_t>> label_sets;
  std::vector<uint64_t> groups;
  for (const std::vector<int32_t>& rows : by_file_) {
    const Row& first = rows_[rows[0]];
    if (!wanted[first.split]) continue;
    std::vector<int32_t> labels;
    for (const int32_t i : rows) std::ranges::copy(labels_of(rows_[i], allowed), std::back_inserter(labels));
    files.add(files_[rows[0]], labels.empty() ? 0 : labels[0], first.bytes);
    if (options_.is_multi_label()) label_sets.push_back(std::move(labels));
    if (options_.group_column) groups.push_back(first.group);
  }
  Split split = std::move(files).into_split(std::move(origin));
  if (options_.is_multi_label()) set_label_sets(split, std::move(label_sets));
  split.groups = std::move(groups);
  return split;
}

void TableRows::deal() {
  // Folders such as train and test are no splits if they are the classes, or if nothing would train.
  const auto is_label = [&](const std::string& split) { return cells_.numbers.contains(split); };
  if (are_splits_inferred_ && sources_.size() == 1 &&
      (std::ranges::any_of(splits_.names, is_label) ||
       std::ranges::count(splits_.names, SplitRole::train, role_in) == 0)) {
    splits_ = {};
    for (Row& row : rows_) row.split = splits_.of("train");
  }
  sort_rows();
  read_cells();
  std::vector<int64_t> counts(splits_.names.size());
  std::set<std::string> labelled;
  for (const std::vector<int32_t>& rows : by_file_) ++counts[rows_[rows[0]].split];
  for (const Row& row : rows_) {
    if (!cell_of(row).empty()) labelled.insert(splits_.names[row.split]);
  }
  const auto chosen = [&](const SplitChoice& choice) {
    if (choice.name.empty() || rows_.empty()) return std::string();
    throw_if_faulty();
    return expect_split(sources_[0], splits_.names, choice.name);
  };
  const std::string train = chosen(options_.splits.train);
  std::string validation = chosen(options_.splits.validation);
  // Values such as the numbers of folds all train, but for the one that validates.
  const Wanted trains = [&](const std::string& split) {
    if (!train.empty()) return !find_split({split}, train).empty();
    return role_in(split) == SplitRole::train || (role_in(split) == SplitRole::none && split != validation);
  };
  Names others;
  std::ranges::copy_if(labelled, std::back_inserter(others), std::not_fn(trains));
  if (validation.empty()) validation = usual_validation(others);
  const Wanted validates = [&](const std::string& split) {
    return !validation.empty() && !find_split({split}, validation).empty();
  };

  const Names& listed = options_.classes;
  const auto allowed =
      options_.allows_other_classes ? std::set<std::string>() : std::set(listed.begin(), listed.end());
  for (const std::string& name : listed.empty() ? one_hot_classes_ : Names()) classes_.of(name);
  dataset_.train = make_split(trains, sources_[0], allowed);
  dataset_.validation = make_split(validates, fmt::format("{}, split {}", sources_[0], validation), allowed);
  throw_if_faulty();
  if (dataset_.train.size() == 0)
    throw error(sources_[0], "has no rows to train on")
        .fix("add a row of a file and a label for each picture");
  if (listed.empty() && classes_.names.size() < (options_.is_multi_label() ? 1U : 2U))
    throw error(sources_[0], "has one label only, {}", some_of(classes_.names))
        .fix("give two classes or more");
  for (size_t i = 0; i < counts.size(); ++i) {
    const std::string& split = splits_.names[i];
    if (trains(split) || validates(split)) continue;
    dataset_.notes.push_back(fmt::format(
        "{} of \"{}\" are not used, since {}", counted(counts[i], "row"), split,
        labelled.contains(split) ? fmt::format("\"{}\" validates", validation) : "they have no labels"));
  }
}

bool TableRows::has_file_in(std::string_view folder) const {
  return std::ranges::any_of(by_file_, [&](const auto& rows) { return files_[rows[0]].starts_with(folder); });
}

Split TableRows::take_split(const std::string& name) {
  sort_rows();
  read_cells();
  std::set<std::string> allowed(options_.classes.begin(), options_.classes.end());
  if (allowed.empty()) allowed.insert(classes_.names.begin(), classes_.names.end());
  if (options_.allows_other_classes && !options_.classes.empty()) allowed.clear();
  const bool has_labels = std::ranges::any_of(
      rows_, [&](const Row& row) { return splits_.names[row.split] == name && !cell_of(row).empty(); });
  if (!has_labels) return {};
  Split split = make_split([&](const std::string& own) { return own == name; }, sources_[0], allowed);
  throw_if_faulty();
  return split;
}

}  // namespace gradus
