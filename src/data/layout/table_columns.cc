#include "data/layout/table_columns.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace gradus {
namespace {

using Columns = std::vector<size_t>;

std::optional<bool> as_flag(const std::string& cell) {
  const std::string word = lower_case(cell);
  if (word == "true" || word == "yes" || parse_number(word) == 1) return true;
  if (word == "false" || word == "no" || parse_number(word) == 0) return false;
  return std::nullopt;
}

template <class Test>
bool all_cells(const Table& table, size_t column, const Test& test) {
  return !table.sample.empty() &&
         std::ranges::all_of(table.sample, [&](const CsvRow& row) { return test(row.fields[column]); });
}

bool has_flags(const Table& table, size_t column) {
  return all_cells(table, column,
                   [](const std::string& cell) { return cell.empty() || cell == "-1" || as_flag(cell); }) &&
         !all_cells(table, column, [](const std::string& cell) { return cell.empty(); });
}

bool has_split_names(const Table& table, size_t column) {
  return all_cells(
             table, column,
             [](const std::string& cell) { return cell.empty() || role_of(cell) != SplitRole::none; }) &&
         !all_cells(table, column, [](const std::string& cell) { return cell.empty(); });
}

bool is_split_flag(const Table& table, size_t column) {
  const std::string heading = plain_heading(table.name_of(column));
  return heading.starts_with("is") && role_of(heading.substr(2)) != SplitRole::none &&
         has_flags(table, column);
}

/// Whether each row has exactly one of the columns set.
bool are_one_hot(const Table& table, const Columns& columns) {
  return std::ranges::all_of(table.sample, [&](const CsvRow& row) {
    return std::ranges::count(columns, true,
                              [&](size_t i) { return as_flag(row.fields[i]).value_or(false); }) == 1;
  });
}

/// Captions and addresses do not repeat.
bool is_free_text(const Table& table, size_t column) {
  constexpr size_t kFewestRows = 6;
  std::set<std::string> values;
  for (const CsvRow& row : table.sample) values.insert(row.fields[column]);
  return table.sample.size() >= kFewestRows && values.size() == table.sample.size();
}

Names names_of_columns(const Table& table, const Columns& columns) {
  Names names;
  for (const size_t column : columns) names.push_back(table.name_of(column));
  return names;
}

std::string top_of(const Table& table) {
  const int64_t line = table.header.fields.empty() ? table.first_line : table.header.line;
  return line > 0 ? fmt::format("{}:{}", table.source, line) : table.source;
}

void find_split_column(const Table& table, const SourceOptions& options, Columns& left,
                       TableColumns& columns) {
  const bool is_off = options.split_column == "off";
  std::optional<size_t>& split = columns.split;
  split = options.split_column && !is_off ? table.column_named(*options.split_column, "data.split_column")
                                          : table.column_headed(" split subset ");
  for (const size_t column : left) {
    const bool may_be =
        (left.size() > 1 || !table.header.fields.empty()) && column != table.column_headed(kLabelHeadings);
    if (!split && may_be && (is_split_flag(table, column) || has_split_names(table, column))) split = column;
  }
  for (const size_t column : left) {
    const std::string heading = table.name_of(column);
    if (split || is_off || left.size() < 2 || role_of(heading) == SplitRole::none ||
        !has_flags(table, column) ||
        (std::ranges::all_of(left, [&](size_t i) { return has_flags(table, i); }) &&
         are_one_hot(table, left)))
      continue;
    throw error(top_of(table), "the column \"{}\" may say which rows validate, or something else", heading)
        .fix(fmt::format("add --data.split_column={} if it does, and --data.split_column=off if not",
                         heading));
  }
  if (!split) return;
  std::erase(left, *split);
  if (is_off) return split.reset();
  const std::string heading = table.name_of(*split);
  const SplitRole role =
      role_in(plain_heading(heading).starts_with("is") ? plain_heading(heading).substr(2) : heading);
  if (role == SplitRole::none || !has_flags(table, *split)) return;
  columns.by_flag.emplace("train", role == SplitRole::test ? "test" : "validation");
  if (role == SplitRole::train) std::swap(columns.by_flag->first, columns.by_flag->second);
}

void find_label_columns(const Table& table, const SourceOptions& options, const Names& known,
                        const Columns& left, TableColumns& columns) {
  using enum TableColumns::Kind;
  const auto only = [&](const auto& test) {
    Columns found;
    std::ranges::copy_if(left, std::back_inserter(found), test);
    return found;
  };
  const Columns flags =
      table.header.fields.empty() ? Columns() : only([&](size_t i) { return has_flags(table, i); });
  const Columns ids = only([&](size_t i) {
    const std::string name = table.name_of(i);
    return !has_flags(table, i) && (name.ends_with("ID") || name.ends_with("Id") ||
                                    lower_case(name) == "id" || lower_case(name).ends_with("_id"));
  });
  const std::optional<size_t> headed = table.column_headed(kLabelHeadings);
  if (flags.size() > 1 && flags.size() + ids.size() == left.size() &&
      (!headed || are_one_hot(table, flags))) {
    std::tie(columns.kind, columns.labels) = std::pair(one_hot, flags);
    return;
  }
  if (headed) {
    const Names& headings = table.header.fields;
    if (std::ranges::count(headings, plain_heading(headings[*headed]), plain_heading) > 1)
      throw error(top_of(table), "two columns are headed \"{}\"", headings[*headed]).fix("rename one");
    columns.labels = {*headed};
    return;
  }
  const std::set<std::string> classes(known.begin(), known.end());
  const Columns of_classes = only([&](size_t i) {
    return all_cells(table, i, [&](const std::string& cell) { return classes.contains(cell); });
  });
  const Columns numbers = only([&](size_t i) {
    const bool is_full = all_cells(table, i, [](const std::string& cell) { return !cell.empty(); });
    return (is_full || i == left[0]) &&
           all_cells(table, i, [](const std::string& cell) { return cell.empty() || parse_number(cell); });
  });
  const bool may_be_words =
      table.syntax == RowReader::kSpaces && table.file == 0 && !columns.split && !columns.group;
  if (may_be_words && !left.empty() &&
      (options.is_multi_label() || (of_classes.empty() && numbers.empty()))) {
    std::tie(columns.kind, columns.labels) = std::pair(words, left);
  } else if (left.size() == 1 || of_classes.size() == 1) {
    columns.labels = left.size() == 1 ? left : of_classes;
  } else if (left.size() == ids.size() + 1 && !ids.empty()) {
    std::ranges::set_difference(left, ids, std::back_inserter(columns.labels));
  }
  columns.is_guess = !table.header.fields.empty() && of_classes.size() != 1;
  if (columns.is_guess && columns.labels.size() == 1 && !options.is_multi_label() &&
      is_free_text(table, columns.labels[0]))
    columns.labels.clear();
}

}  // namespace

TableColumns::TableColumns(const Table& table, const SourceOptions& options, const Names& known) {
  if (options.group_column) group = table.column_named(*options.group_column, "data.group_column");
  for (const std::string& name : options.label_columns)
    labels.push_back(table.column_named(name, "data.label_column"));
  if (labels.size() > 1 || (labels.size() == 1 && options.is_multi_label() && has_flags(table, labels[0])))
    kind = Kind::one_hot;
  Columns left;
  for (size_t i = 0; i < table.width; ++i) {
    const bool is_blank = table.header.fields.empty()
                              ? all_cells(table, i, std::mem_fn(&std::string::empty))
                              : table.header.fields[i].empty() && table.syntax != RowReader::kSpaces;
    if (i != table.file && i != group && !is_blank && std::ranges::count(labels, i) == 0) left.push_back(i);
  }
  find_split_column(table, options, left, *this);
  if (labels.empty()) find_label_columns(table, options, known, left, *this);
  std::erase_if(left, [&](size_t column) { return std::ranges::count(labels, column) > 0; });
  unused = names_of_columns(table, left);
  // Beside zeros, -1 stands for "uncertain", as in CheXpert.
  has_minus_ones =
      kind == Kind::one_hot && std::ranges::all_of(labels, [&](size_t column) {
        return all_cells(table, column, [](const std::string& cell) { return as_flag(cell) != false; });
      });
  if (!labels.empty()) return;
  is_unclear = !left.empty();
  refusal =
      is_unclear
          ? error(top_of(table), "it is not clear which of the columns {} is the label", some_of(unused))
                .fix(fmt::format("name it in --data.label_column, or list one-hot columns there{}",
                                 table.syntax == RowReader::kSpaces
                                     ? "; or, if all are labels, add --task=multi_label"
                                     : ""))
          : error(top_of(table), "has no column of labels")
                .fix(R"(give each row a file and a label, under the headings "file" and "label")");
}

std::optional<std::string> TableColumns::label_of(const Table& table, const CsvRow& row) const {
  if (kind == Kind::text) return row.fields[labels[0]];
  if (kind == Kind::words) return std::string(trim(join({row.fields.begin() + 1, row.fields.end()}, " ")));
  nlohmann::json names = nlohmann::json::array();
  bool is_blank = true;
  for (const size_t column : labels) {
    if (row.fields[column].empty()) continue;
    is_blank = false;
    if (has_minus_ones && row.fields[column] == "-1") continue;
    const std::optional<bool> is_set = as_flag(row.fields[column]);
    if (!is_set) return std::nullopt;
    if (*is_set) names.push_back(table.name_of(column));
  }
  return is_blank ? "" : names.dump();
}

std::string TableColumns::split_of(const CsvRow& row) const {
  if (!split) return "";
  const std::optional<bool> flag = by_flag ? as_flag(row.fields[*split]) : std::nullopt;
  if (!by_flag || !flag) return row.fields[*split];
  return *flag ? by_flag->second : by_flag->first;
}

}  // namespace gradus
