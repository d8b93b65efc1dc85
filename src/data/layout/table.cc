#include "data/layout/table.h"

#include <algorithm>
#include <exception>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "formats/images/formats.h"
#include "formats/text_file.h"

namespace gradus {
namespace {

constexpr int64_t kMaxTableBytes = int64_t{1} << 30;
constexpr int kMaxTitleRows = 100;
constexpr size_t kSampledRows = 200;
constexpr std::string_view kFileHeadings =
    " path filepath imagepath imgpath file filename fname imagefile imagename image img photo picture ";

std::optional<size_t> headed(const CsvRow& row, std::string_view headings) {
  std::optional<size_t> column;
  size_t earliest = std::string_view::npos;
  for (size_t i = 0; i < row.fields.size(); ++i) {
    const size_t place = headings.find(' ' + plain_heading(row.fields[i]) + ' ');
    if (place < earliest) std::tie(column, earliest) = std::pair(i, place);
  }
  return column;
}

using NamesFile = std::function<bool(const std::string& cell)>;

/// A table as one syntax cuts it, up to a header that names both columns or a row that names a file.
struct Start {
  /// The right separator finds the start soonest, and in the most pieces.
  auto rank() const { return std::pair(row.line, -std::ssize(row.fields)); }

  Table table;
  CsvRow row;
};

std::optional<Start> find_start(Table table, const NamesFile& names_file) {
  RowReader reader = table.rows();
  CsvRow row;
  for (int rows = 0; rows <= kMaxTitleRows && reader.next(row); ++rows) {
    const bool has_file_heading = headed(row, kFileHeadings).has_value();
    auto named = std::ranges::find_if(row.fields, is_picture_name);
    if (named == row.fields.end() && row.line > 0 && !(has_file_heading && table.header.fields.empty()))
      named = std::ranges::find_if(row.fields, names_file);
    const bool is_data = named != row.fields.end() && row.line > 0;
    if (!is_data && row.fields.size() - std::ranges::count(row.fields, "") >= 2) table.header = row;
    if (!is_data && !(has_file_heading && headed(row, kLabelHeadings))) continue;
    table.file = table.column_headed(kFileHeadings).value_or(named - row.fields.begin());
    table.first_line = row.line + (is_data ? 0 : 1);
    table.has_known_header = table.column_headed(kLabelHeadings) || table.syntax == RowReader::kJson;
    // Two cells of a title are no header of a wider table.
    if (!table.has_known_header && table.header.fields.size() <= table.file) table.header = {};
    table.width = std::max(table.file + 1, (table.header.fields.empty() ? row : table.header).fields.size());
    return Start{table, row};
  }
  return std::nullopt;
}

std::optional<Table> find_syntax(Table table, const NamesFile& names_file, std::exception_ptr& failure) {
  const std::string_view start = trim(*table.text);
  const bool is_json = start.starts_with('{') || lower_case(table.source).ends_with(".json");
  std::optional<Start> best;
  for (const char syntax : std::string_view(is_json ? "{" : ",\t;| ")) {
    if (syntax == RowReader::kSpaces && best && best->row.fields.size() > 1) break;
    table.syntax = syntax;
    try {
      std::optional<Start> found = find_start(table, names_file);
      if (found && (!best || found->rank() < best->rank())) best = std::move(found);
    } catch (const Error&) {  // It may only mean that the separator is the wrong one.
      failure = std::current_exception();
    }
  }
  return best ? std::optional(best->table) : std::nullopt;
}

void take_sample(Table& table) {
  RowReader reader = table.rows();
  for (CsvRow row; table.sample.size() < kSampledRows && reader.next(row);) {
    if (row.line < table.first_line || row.fields == table.header.fields) continue;
    if (table.syntax == RowReader::kSpaces) table.width = std::max(table.width, row.fields.size());
    table.sample.push_back(row);
  }
  for (CsvRow& row : table.sample) row.fields.resize(table.width);
}

/// Labels may be numbers that happen to be ids too, but they repeat.
size_t column_of_ids(const Table& table, const NamesFile& names_file) {
  std::vector<size_t> best;
  size_t most = 1;
  for (size_t column = 0; column < table.width; ++column) {
    const std::string heading =
        column < table.header.fields.size() ? plain_heading(table.header.fields[column]) : "?";
    if (heading.empty() || heading == "index" || heading.starts_with("unnamed")) continue;  // Of pandas.
    std::set<std::string> found;
    for (const CsvRow& row : table.sample) {
      if (!found.contains(row.fields[column]) && names_file(row.fields[column]))
        found.insert(row.fields[column]);
    }
    if (found.size() > most) best.clear();
    if (found.size() >= most && column != table.column_headed(kLabelHeadings)) best.push_back(column);
    most = std::max(most, found.size());
  }
  if (best.size() < 2) return best.empty() ? table.file : best[0];
  throw error(table.source, "the columns {} may each name the files",
              some_of({table.name_of(best[0]), table.name_of(best[1])}))
      .fix("choose one in data.file_column");
}

}  // namespace

std::optional<Table> Table::read(const fs::path& path, const std::string& folder, PictureFinder& finder,
                                 const SourceOptions& options) {
  Table plain{path.string(), folder, role_in(path.filename().string())};
  plain.text = std::make_shared<const std::string>(decode_text(
      read_file(path, kMaxTableBytes), plain.source, options.encoding,
      "save the table as CSV in UTF-8, or name its encoding, as in --data.encoding=windows-1252"));
  if (plain.text->find('\0') != std::string::npos)
    throw error(plain.source, "is not text").fix("save the table as CSV in UTF-8");

  const NamesFile is_path = [&](const std::string& cell) {
    return static_cast<bool>(finder.find_exact(cell, folder));
  };
  const NamesFile is_id = [&](const std::string& cell) {
    const PictureFinder::Found found = finder.find(cell, {folder, plain.role});
    return found || !found.rival.empty();
  };
  std::exception_ptr failure;
  std::optional<Table> table = find_syntax(plain, is_path, failure);
  const bool has_ids = !table;
  if (has_ids) table = find_syntax(plain, is_id, failure);
  if (!table && failure) std::rethrow_exception(failure);
  if (!table) return std::nullopt;
  take_sample(*table);
  if (!table->header.fields.empty()) table->header.fields.resize(table->width);
  if (options.file_column) {
    table->file = table->column_named(*options.file_column, "data.file_column");
  } else if (has_ids && !table->column_headed(kFileHeadings)) {
    table->file = column_of_ids(*table, is_id);
  }
  return table;
}

std::string Table::name_of(size_t column) const {
  return column < header.fields.size() && !header.fields[column].empty() ? header.fields[column]
                                                                         : std::to_string(column + 1);
}

size_t Table::column_named(const std::string& name, std::string_view setting) const {
  auto found = std::ranges::find(header.fields, name);
  if (found == header.fields.end())
    found = std::ranges::find(header.fields, plain_heading(name), plain_heading);
  if (found != header.fields.end()) return found - header.fields.begin();
  if (const int64_t number = parse_integer(name).value_or(0);
      number >= 1 && std::cmp_less_equal(number, width))
    return number - 1;
  Names names;
  for (size_t column = 0; column < width; ++column) names.push_back(name_of(column));
  throw error(source, "has no column \"{}\", which {} names", name, setting)
      .fix(fmt::format("choose one of {:.500}", join(names)));
}

std::optional<size_t> Table::column_headed(std::string_view headings) const {
  return headed(header, headings);
}

std::string plain_heading(std::string_view heading) {
  std::string plain = lower_case(heading);
  std::erase_if(plain,
                [](char letter) { return std::string_view(" -_#").find(letter) != std::string::npos; });
  return plain;
}

bool is_table_name(std::string_view name) {
  const std::string lower = lower_case(name);
  return std::ranges::any_of(std::array{".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json"},
                             [&](const char* ending) { return lower.ends_with(ending); });
}

}  // namespace gradus
