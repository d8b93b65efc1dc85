#pragma once

#include "data/layout/picture_finder.h"
#include "data/source.h"
#include "formats/row_reader.h"

namespace gradus {

/// A table that names pictures, with its syntax, its header and its first rows.
struct Table {
  /// Nothing if it has no header of a file and a label, and its first rows name no picture. `folder` is where
  /// its paths start, from the finder's root.
  static std::optional<Table> read(const fs::path& path, const std::string& folder, PictureFinder& finder,
                                   const SourceOptions& options);

  RowReader rows() const { return {*text, syntax, source}; }
  /// Its heading, or else its number from 1.
  std::string name_of(size_t column) const;
  /// The column that a setting names by its heading or its number. Throws if there is none.
  size_t column_named(const std::string& name, std::string_view setting) const;
  /// The column with the earliest of these headings, which stand between spaces.
  std::optional<size_t> column_headed(std::string_view headings) const;

  std::string source;
  std::string folder;
  SplitRole role = SplitRole::none;  ///< What its name says.
  std::shared_ptr<const std::string> text;
  char syntax = ',';
  CsvRow header;  ///< Without fields if there is none.
  bool has_known_header = false;
  int64_t first_line = 0;  ///< What comes before it is a title or the header.
  size_t width = 0;
  size_t file = 0;             ///< The column.
  std::vector<CsvRow> sample;  ///< The first rows, each as wide as the table.
};

/// Headings are compared in lower case, without spaces, hyphens and underscores.
std::string plain_heading(std::string_view heading);
inline constexpr std::string_view kLabelHeadings =
    " label labels class classname category target classid choice tags classes categories ";

/// Whether it ends in .csv, .tsv, .txt, .jsonl or .json, in any case.
bool is_table_name(std::string_view name);

}  // namespace gradus
