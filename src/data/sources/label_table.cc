#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/machine.h"
#include "base/text.h"
#include "data/sources/file_spelling.h"
#include "data/sources/picture_files.h"
#include "data/sources/sources.h"
#include "data/sources/table_layout.h"
#include "formats/text_file.h"

namespace gradus {
namespace {

constexpr int64_t kMaxTableBytes = int64_t{1} << 30;

/// Gathers the faults of a table, so that one message can tell of several.
class Faults {
 public:
  void add(int64_t line, std::string_view cause, std::string_view fix) {
    if (++count_ > kShown) return;
    causes_.push_back(fmt::format("line {}: {}", line, cause));
    if (std::ranges::count(fixes_, fix) == 0) fixes_.emplace_back(fix);
  }
  void throw_if_any(const std::string& source) const {
    if (count_ == 0) return;
    const std::string more =
        count_ > kShown ? fmt::format("; and {} more", with_commas(count_ - kShown)) : "";
    throw error(source, "{}{}", join(causes_, "; "), more).fix(join(fixes_, "; "));
  }

 private:
  static constexpr int64_t kShown = 8;
  int64_t count_ = 0;
  std::vector<std::string> causes_, fixes_;
};

std::string quoted_field(std::string_view field) {
  constexpr size_t kLongest = 200;
  return fmt::format("\"{}{}\"", field.substr(0, kLongest), field.size() > kLongest ? "..." : "");
}

class TableReader {
 public:
  TableReader(const fs::path& table, const SourceOptions& options)
      : source_(table.string()),
        root_(options.root.value_or(table.parent_path())),
        absolute_root_(fs::absolute(root_ / ".").lexically_normal().string()),
        listed_(options.classes),
        allowed_(options.allows_other_classes ? std::set<std::string>()
                                              : std::set(listed_.begin(), listed_.end())),
        choices_(options.splits),
        skips_missing_(options.skips_missing),
        encoding_(options.encoding) {}

  Dataset read() && {
    read_rows(decode_text(
        read_file(source_, kMaxTableBytes), source_, encoding_,
        "save the table as CSV in UTF-8, or name its encoding, as in --data.encoding=windows-1252"));
    deal_rows();
    faults_.throw_if_any(source_);
    if (dataset_.train.size() == 0)
      throw error(source_, "has no rows to train on").fix("add a row of a file and a label for each picture");
    if (listed_.empty() && labels_.names.size() == 1)
      throw error(source_, "has one label only, {}", some_of(labels_.names)).fix("give two classes or more");
    dataset_.classes = labels_.names;
    order_classes(dataset_, listed_);
    return std::move(dataset_);
  }

 private:
  struct Row {
    int32_t line, label, split;
    int64_t bytes;
  };

  void read_rows(const std::string& text) {
    if (text.find('\0') != std::string::npos)
      throw error(source_, "is not text").fix("save the table as CSV in UTF-8");
    const TableLayout layout = find_layout(text, source_, root_);
    note_unused_columns(layout);
    CsvReader reader(text, layout.separator, source_);
    std::vector<CsvRow> above;
    for (CsvRow row; reader.next(row);) {
      if (row.line < layout.first_line) {
        above.push_back(row);
      } else if (row.fields != layout.header.fields) {  // Tables that were joined repeat it.
        add(row, layout);
      }
    }
    // What seemed a title or a header is a row after all if it has one of the labels.
    for (CsvRow& row : above) {
      if (layout.label < row.fields.size() && labels_.numbers.contains(row.fields[layout.label]) &&
          !layout.has_known_header)
        add(row, layout);
    }
  }

  void note_unused_columns(const TableLayout& layout) {
    std::vector<std::string> unused;
    for (size_t i = 0; i < layout.header.fields.size(); ++i) {
      if (i != layout.file && i != layout.label && i != layout.split && !layout.header.fields[i].empty())
        unused.push_back(layout.header.fields[i]);
    }
    if (unused.empty() || layout.split) return;
    dataset_.notes.push_back("columns that are not used (one of splits is headed \"split\"): " +
                             some_of(unused));
  }

  void add(CsvRow& row, const TableLayout& layout) {
    while (row.fields.back().empty()) row.fields.pop_back();
    if (row.fields.size() > layout.width) {
      faults_.add(row.line, fmt::format("has {} fields, not {}", row.fields.size(), layout.width),
                  "put quotation marks around a field that holds the separator");
      return;
    }
    row.fields.resize(layout.width);
    std::string& file = row.fields[layout.file];
    const std::string label = printable(row.fields[layout.label]);
    const std::string split = layout.split ? lower_case(row.fields[*layout.split]) : "train";
    int64_t bytes = size_of_file(root_ / file);
    if (bytes < 0) {
      file = spelling_on_disk(root_, file);
      bytes = size_of_file(root_ / file);
    }

    if (bytes < 0 && skips_missing_) return;
    if (bytes < 0) {
      faults_.add(row.line, "there is no file " + quoted_field(file),
                  fmt::format("mend or remove the row (paths start at {})", absolute_root_));
    } else if (label.empty()) {
      faults_.add(row.line, "the label is empty", "give each row a label");
    } else if (row.fields[layout.label].find_first_of("\r\n") != std::string::npos) {
      faults_.add(row.line, "the label has a line break", "check the quotation marks");
    } else if (!allowed_.empty() && !allowed_.contains(label)) {
      faults_.add(row.line, fmt::format("the label {} is not in data.classes", quoted_field(label)),
                  "mend the label, or add it to the list");
    } else if (!is_split_name(split)) {
      faults_.add(row.line, quoted_field(split) + " is no split", "write train, val or test");
    } else {
      names_.add(name_under_root(file));
      rows_.push_back({static_cast<int32_t>(row.line), labels_.of(label), splits_.of(split), bytes});
    }
  }

  /// One spelling for each file, which does not change when the folder moves.
  std::string name_under_root(const std::string& file) const {
    // After a link, ".." does not undo the step before it.
    const std::string name =
        file.find("..") == std::string::npos ? fs::path(file).lexically_normal().string() : file;
    return name.starts_with(absolute_root_) ? name.substr(absolute_root_.size()) : name;
  }

  /// In the order of their names, so that sorting the table changes nothing.
  void deal_rows() {
    std::vector<int32_t> order(rows_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int32_t i) { return std::pair(names_[i], i); });
    const auto chosen = [&](const SplitChoice& choice) {
      return rows_.empty() ? "" : expect_split(source_, splits_.names, choice.name);
    };
    const std::string train_name = choices_.train.name.empty() ? "train" : chosen(choices_.train);
    std::vector<std::string> others = splits_.names;
    std::erase(others, train_name);
    const std::string validation_name = choices_.validation.name.empty()
                                            ? choose_split(others, kValidationNames)
                                            : chosen(choices_.validation);
    const auto trains = [&](const std::string& split) { return !find_split({split}, train_name).empty(); };
    PictureFiles train(root_);
    PictureFiles validation(root_);
    int64_t repeated = 0;
    int64_t unused = 0;
    int32_t first = -1;
    for (const int32_t i : order) {
      const Row& row = rows_[i];
      if (first >= 0 && names_[i] == names_[first]) {
        check_repetition(names_[i], rows_[first], row);
        ++repeated;
        continue;
      }
      first = i;
      const std::string& split = splits_.names[row.split];
      if (trains(split)) {
        train.add(names_[i], row.label, row.bytes);
      } else if (split == validation_name) {
        validation.add(names_[i], row.label, row.bytes);
      } else {
        ++unused;
      }
    }
    if (repeated > 0)
      dataset_.notes.push_back(fmt::format("rows that repeat another and count once: {}", repeated));
    if (unused > 0) {
      dataset_.notes.push_back(
          fmt::format("rows that are not used, since \"{}\" validates: {}", validation_name, unused));
    }
    dataset_.train = std::move(train).into_split(source_);
    dataset_.validation =
        std::move(validation).into_split(fmt::format("{}, split {}", source_, validation_name));
    if (trains(validation_name)) dataset_.validation = dataset_.train;
  }

  void check_repetition(std::string_view name, const Row& first, const Row& again) {
    if (first.label == again.label && first.split == again.split) return;
    faults_.add(again.line,
                fmt::format("{} has another {} on line {}", quoted_field(name),
                            first.label != again.label ? "label" : "split", first.line),
                "keep one row for each file");
  }

  std::string source_;
  fs::path root_;
  std::string absolute_root_;  ///< Ends in a slash.
  const std::vector<std::string>& listed_;
  std::set<std::string> allowed_;
  SplitChoices choices_;
  bool skips_missing_;
  std::string encoding_;
  PackedNames names_;
  std::vector<Row> rows_;
  Numbering labels_, splits_;
  Faults faults_;
  Dataset dataset_{.image = {0, 0, 3}};
};

}  // namespace

Dataset read_label_table(const fs::path& table, const SourceOptions& options) {
  Dataset dataset = TableReader(table, options).read();
  trim_heap();  // The heap would hold on to the rows for the whole run.
  return dataset;
}

}  // namespace gradus
