#include "formats/csv.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace gradus {
namespace {

/// Text that was pasted from a page, or joined from several files, brings spaces that do not show.
std::string_view without_spaces(std::string_view text) {
  constexpr auto kSpaces =
      std::to_array<std::string_view>({"\u00A0", "\u200B", "\u202F", "\u3000", "\uFEFF"});
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    text = trim(text);
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

}  // namespace

bool CsvReader::next(CsvRow& row) {
  while (!rest_.empty()) {
    row.line = line_;
    row.fields.assign(1, take_field());
    while (take({&separator_, 1})) {
      if (row.fields.size() == kMaxFields) {
        throw error(fmt::format("{}:{}", source_, row.line), "has over {} fields", with_commas(kMaxFields))
            .fix("put each row on a line of its own");
      }
      row.fields.push_back(take_field());
    }
    take("\r");
    take("\n");
    ++line_;
    if (!std::ranges::all_of(row.fields, &std::string::empty)) return true;
  }
  return false;
}

std::string CsvReader::take_field() {
  while (take(" ")) {
  }
  return std::string(rest_.starts_with('"') ? without_spaces(take_quoted()) : without_spaces(take_plain()));
}

std::string CsvReader::take_quoted() {
  const auto unclosed = [this] {
    return error(fmt::format("{}:{}", source_, line_), "a quotation mark is not closed")
        .fix("close it; inside a quoted field, write it twice");
  };
  std::string field;
  while (take("\"")) {
    const size_t end = rest_.find('"');
    if (end == std::string_view::npos) throw unclosed();
    field += rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    if (rest_.starts_with('"')) field += '"';
  }
  int64_t breaks = 0;
  for (size_t i = 0; i < field.size(); ++i)
    breaks += field[i] == '\n' || (field[i] == '\r' && field[i + 1] != '\n') ? 1 : 0;
  // A stray mark pairs with the one that opens a later field, and would swallow the rows between them.
  const std::string_view after = take_plain();
  if (breaks > 0 && !trim(after).empty()) throw unclosed();
  line_ += breaks;
  return field.append(after);
}

std::string_view CsvReader::take_plain() {
  const std::array ends{separator_, '\r', '\n'};
  const std::string_view field(rest_.begin(), std::ranges::find_first_of(rest_, ends));
  rest_.remove_prefix(field.size());
  return field;
}

bool CsvReader::take(std::string_view text) {
  const bool found = rest_.starts_with(text);
  if (found) rest_.remove_prefix(text.size());
  return found;
}

std::string csv_field(std::string_view text) {
  const bool is_formula = text.find_first_of("=+-@\t\r") == 0 && !parse_number(text);
  std::string field = is_formula ? "'" : "";
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
  return field.find_first_of(",;\"\t\r\n") == std::string::npos ? field : '"' + field + '"';
}

}  // namespace gradus
