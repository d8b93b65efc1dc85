#pragma once

#include "data/layout/folder_names.h"
#include "data/source.h"
#include "gradus/error.h"

namespace gradus {

struct ClassFolder {
  const Folder* named;   ///< The one that has the class's name.
  const Folder* folder;  ///< The one with the split's pictures: the same, or one inside it.
};

struct SplitFolder {
  std::string name;
  SplitRole role = SplitRole::none;
  std::vector<const Folder*> folders;  ///< Where its pictures lie.
  /// Those without pictures too. Empty if the split's folders say nothing of classes.
  std::vector<ClassFolder> classes;
  std::vector<const Folder*> above_classes;  ///< A picture directly in one of these has no class.
};

/// What the folders of a data set stand for. From the top down, the folders at one level are a wrapper around
/// all the rest, splits, batches or classes.
struct FolderLayout {
  FolderLayout(const fs::path& root, const Folder& tree, const SourceOptions& options);

  const SplitFolder& train() const { return splits[0]; }

  /// The one that trains comes first, and the others in the order in which they would validate. Without split
  /// folders there is just one, named train.
  std::vector<SplitFolder> splits;
  bool has_splits = false;
  Names notes;
  /// Why the folders cannot give the labels.
  std::optional<Error> refusal;
};

}  // namespace gradus
