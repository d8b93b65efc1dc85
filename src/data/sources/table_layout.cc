#include "data/sources/table_layout.h"

#include <algorithm>
#include <exception>

#include "base/error.h"
#include "base/text.h"
#include "data/sources/picture_files.h"

namespace gradus {
namespace {

constexpr int kMaxTitleRows = 100;

// In lower case, without spaces, hyphens and underscores. Where a table has several, the earliest here
// counts.
constexpr auto kFileHeadings =
    std::to_array<std::string_view>({"path", "filepath", "imagepath", "imgpath", "file", "filename", "fname",
                                     "imagefile", "imagename", "image", "img", "photo", "picture"});
constexpr auto kLabelHeadings =
    std::to_array<std::string_view>({"label", "labels", "class", "classname", "category", "target"});
constexpr auto kSplitHeadings = std::to_array<std::string_view>({"split", "subset"});

std::string plain_heading(std::string_view heading) {
  std::string plain = lower_case(heading);
  std::erase_if(plain,
                [](char letter) { return std::string_view(" -_#").find(letter) != std::string::npos; });
  return plain;
}

std::optional<size_t> column_headed(const CsvRow& row, std::span<const std::string_view> headings) {
  for (const std::string_view heading : headings) {
    const auto found = std::ranges::find(row.fields, heading, plain_heading);
    if (found != row.fields.end()) return found - row.fields.begin();
  }
  return std::nullopt;
}

std::optional<size_t> column_with_file(const CsvRow& row, const fs::path& root) {
  auto found = std::ranges::find_if(row.fields, is_picture_name);
  if (found == row.fields.end())
    found =
        std::ranges::find_if(row.fields, [&](const auto& name) { return size_of_file(root / name) >= 0; });
  return found == row.fields.end() ? std::nullopt : std::optional<size_t>(found - row.fields.begin());
}

/// A table as one separator cuts it, up to a header that names both columns or a row that names a file.
struct Start {
  /// The right separator finds the start soonest, and in the most pieces.
  auto rank() const { return std::pair(row.line, -std::ssize(row.fields)); }

  TableLayout layout;
  CsvRow row;
};

std::optional<Start> find_start(CsvReader reader, char separator, const fs::path& root) {
  TableLayout layout{separator};
  CsvRow row;
  for (int rows = 0; rows <= kMaxTitleRows && reader.next(row); ++rows) {
    const std::optional<size_t> headed = column_headed(row, kFileHeadings);
    const std::optional<size_t> named = column_with_file(row, root);
    if (!named && row.fields.size() - std::ranges::count(row.fields, "") >= 2) layout.header = row;
    if (!named && !(headed && column_headed(row, kLabelHeadings))) continue;
    layout.file = column_headed(layout.header, kFileHeadings).value_or(named.value_or(0));
    layout.first_line = row.line + (named ? 0 : 1);
    layout.has_known_header = column_headed(layout.header, kLabelHeadings).has_value();
    // Two cells of a title are no header of a wider table.
    if (!layout.has_known_header && layout.header.fields.size() <= layout.file) layout.header = {};
    layout.width =
        std::max(layout.file + 1, (layout.header.fields.empty() ? row : layout.header).fields.size());
    return Start{layout, row};
  }
  return std::nullopt;
}

/// The one with a label's heading, or else the only one left.
size_t label_column(const Start& start, const std::string& source) {
  const TableLayout& layout = start.layout;
  const CsvRow& top = layout.header.fields.empty() ? start.row : layout.header;
  const std::string place = fmt::format("{}:{}", source, top.line);
  if (const std::optional<size_t> headed = column_headed(layout.header, kLabelHeadings)) {
    if (std::ranges::count(top.fields, plain_heading(top.fields[*headed]), plain_heading) == 1)
      return *headed;
    throw error(place, "two columns are headed \"{}\"", top.fields[*headed]).fix("rename one");
  }
  std::vector<size_t> left;
  for (size_t i = 0; i < top.fields.size(); ++i) {
    if (i != layout.file && i != layout.split && !top.fields[i].empty()) left.push_back(i);
  }
  if (left.size() == 1) return left[0];
  throw error(place, "{} of the columns {} is the label", left.empty() ? "none" : "it is not clear which",
              some_of(top.fields))
      .fix(R"(give each row a file and a label, under the headings "file" and "label")");
}

}  // namespace

TableLayout find_layout(std::string_view text, const std::string& source, const fs::path& root) {
  std::optional<Start> best;
  std::exception_ptr failure;  // It may only mean that the separator is the wrong one.
  for (const char separator : {',', '\t', ';', '|'}) {
    try {
      std::optional<Start> start = find_start({text, separator, source}, separator, root);
      if (start && (!best || start->rank() < best->rank())) best = std::move(start);
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  if (!best && failure) std::rethrow_exception(failure);
  if (!best) {
    throw error(source, "has no header of a file and a label, and its first rows name no picture")
        .fix("begin it with the line file,label");
  }
  best->layout.split = column_headed(best->layout.header, kSplitHeadings);
  best->layout.label = label_column(*best, source);
  return best->layout;
}

}  // namespace gradus
