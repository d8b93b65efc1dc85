#pragma once

#include <memory>

#include "data/layout/folder_names.h"

namespace gradus {

/// Finds the picture that a table's cell stands for: a path, a name without its folders or its ending, or a
/// path or an address from another machine.
class PictureFinder {
 public:
  /// What else the row says. It decides between files of one name.
  struct Context {
    std::string folder;  ///< The table's own, from the root. It is empty or ends in a slash.
    SplitRole role = SplitRole::none;
    std::string label;
  };
  struct Found {
    explicit operator bool() const { return bytes >= 0; }

    std::string name;  ///< From the root, in a spelling that does not change when the root moves.
    int64_t bytes = -1;
    bool is_exact = false;    ///< Whether the cell is its path.
    bool is_ignored = false;  ///< Whether data.ignore leaves it out.
    std::string rival;        ///< Another file that fits as well. Then neither is found.
  };

  /// Without a tree, it reads the root's when it first has to search.
  PictureFinder(fs::path root, const Names& ignored, const Folder* tree = nullptr);
  PictureFinder(const PictureFinder&) = delete;
  PictureFinder& operator=(const PictureFinder&) = delete;
  ~PictureFinder();

  const fs::path& root() const { return root_; }
  /// Ends in a slash.
  const std::string& absolute_root() const { return absolute_root_; }
  Found find_exact(const std::string& cell, const std::string& folder) const;
  Found find(const std::string& cell, const Context& context);

 private:
  class Index;

  fs::path root_;
  std::string absolute_root_;
  const Names& ignored_;
  const Folder* tree_;
  std::unique_ptr<Index> index_, with_ignored_;
};

}  // namespace gradus
