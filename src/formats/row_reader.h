#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>

#include "formats/csv.h"

namespace gradus {

/// The rows of a table in any of the ways that people write one. The text must outlive the reader.
class RowReader {
 public:
  /// A list such as "cats/1.jpg 0", in which any run of spaces separates and # starts a comment line.
  static constexpr char kSpaces = ' ';
  /// JSON Lines, or a JSON list of objects. The first row has the keys of the first thousand, as line 0. A
  /// value that is a list or an object stays JSON.
  static constexpr char kJson = '{';

  /// `syntax` is one of those, or the separator of a CSV file. Errors name `source`.
  RowReader(std::string_view text, char syntax, std::string source);
  /// False at the end of the text.
  bool next(CsvRow& row);

 private:
  bool next_line(std::string_view& line);
  bool next_words(CsvRow& row);
  bool next_object(nlohmann::json& object);
  bool next_values(CsvRow& row);

  CsvReader csv_;
  std::string_view rest_;
  char syntax_;
  std::string source_;
  int64_t line_ = 0;  // In a JSON list, the item.
  bool starts_with_path_ = false;
  std::shared_ptr<const nlohmann::json> list_;
  std::vector<std::string> keys_;
};

}  // namespace gradus
