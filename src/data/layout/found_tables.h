#pragma once

#include "data/layout/folder_layout.h"
#include "data/layout/table_columns.h"

namespace gradus {

/// A table in a data set's folder that names its pictures.
struct FoundTable {
  Table table;
  TableColumns columns;
  std::string name;   ///< Its path in the folder.
  std::string split;  ///< What its name or its place says, or nothing.
};

/// The tables beside and inside the folders of a data set, but not those below its class folders.
struct FoundTables {
  FoundTables(const fs::path& root, const Folder& tree, const FolderLayout& layout, PictureFinder& finder,
              const SourceOptions& options);

  /// Those that label the data set when its folders do not. Throws if two of them compete.
  std::vector<const FoundTable*> choose() const;

  std::vector<FoundTable> tables;  ///< Lists of files without labels too.
  std::optional<Error> failure;    ///< Of the first that may be a table of labels, and cannot be read.
};

/// The name of the split folder that a path lies in, or nothing.
std::string split_at(const FolderLayout& layout, std::string_view path);

/// Throws if a table labels the pictures in class folders in another way than those do.
void check_against_folders(const FoundTable& found, const FolderLayout& layout, PictureFinder& finder);

}  // namespace gradus
