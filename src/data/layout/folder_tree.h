#pragma once

#include "base/files.h"

namespace gradus {

using Names = std::vector<std::string>;

/// A folder with all that is below it. Names are sorted.
struct Folder {
  /// The sub-folders that have a picture at some depth.
  std::vector<const Folder*> with_pictures() const;
  /// Whether its pictures lie in sub-folders, but for a stray one or two.
  bool holds_folders() const;
  /// Calls `visit` on this folder, and then on those below it.
  void walk(const std::function<void(const Folder&)>& visit) const;

  std::string name;
  std::string path;  ///< From the tree's root. It is empty or ends in a slash.
  Names pictures, others;
  std::vector<Folder> folders;
  int64_t picture_count = 0;               ///< At any depth.
  std::pair<uint64_t, uint64_t> identity;  ///< Its device and inode, since links may lead to it twice.
  std::string failure;                     ///< Why it cannot be read, if so.
  bool has_runs = false;                   ///< Whether the folders of runs were left out of it.
};

/// Follows links, except those that lead back up. It leaves out the metadata of operating systems, the
/// folders of runs, and what the patterns match.
Folder read_tree(const fs::path& root, const Names& ignored);

/// Whether a shell pattern matches a name in a path, or a part of the path that ends at a name.
bool is_ignored(std::string_view path, const Names& patterns);
/// Whether it is a metadata file of an OS or tool, such as .DS_Store.
bool is_os_metadata(const std::string& name);

Names names_of_folders(const std::vector<const Folder*>& folders);

}  // namespace gradus
