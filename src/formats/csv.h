#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gradus {

struct CsvRow {
  int64_t line = 0;  ///< Where it starts, from 1.
  std::vector<std::string> fields;
};

/// RFC 4180 with any separator and any line ending. Fields lose the spaces around them, and rows without text
/// are passed over.
class CsvReader {
 public:
  static constexpr size_t kMaxFields = 16384;  // As in Excel.

  /// The text must outlive the reader. Errors name `source`.
  CsvReader(std::string_view text, char separator, std::string source)
      : rest_(text), separator_(separator), source_(std::move(source)) {}

  /// False at the end of the text.
  bool next(CsvRow& row);

 private:
  std::string take_field();
  std::string take_quoted();
  std::string_view take_plain();
  bool take(std::string_view text);

  std::string_view rest_;
  char separator_;
  std::string source_;
  int64_t line_ = 1;
};

/// A field for writing, quoted where it must be.
/// Spreadsheets run a field that starts with one of =+-@ as a formula, unless an apostrophe comes first.
std::string csv_field(std::string_view text);

}  // namespace gradus
