#pragma once

#include <optional>

#include "base/files.h"
#include "formats/csv.h"

namespace gradus {

/// How a table of files and labels is laid out.
struct TableLayout {
  char separator = ',';
  CsvRow header;  ///< Without fields if there is none.
  bool has_known_header = false;
  int64_t first_line = 0;  ///< What comes before it is a title or the header.
  size_t width = 0;
  size_t file = 0;
  size_t label = 0;
  std::optional<size_t> split;
};

/// From the table's first rows: by their headings, or else by which field names a file under `root`.
TableLayout find_layout(std::string_view text, const std::string& source, const fs::path& root);

}  // namespace gradus
