#pragma once

#include "data/layout/folder_layout.h"
#include "data/sources/picture_files.h"

namespace gradus {

/// Takes the labels of a data set's splits from the names of its folders, or of its files.
class ClassReader {
 public:
  /// Labels are numbered in `classes`. Notes and warnings go to the data set.
  ClassReader(fs::path root, const SourceOptions& options, Numbering& classes, Dataset& dataset);

  /// Empty if the split has no labels. Only the training split may bring new classes.
  Split read(const SplitFolder& split, bool trains);
  /// Tells the data set what has been left out.
  void finish() const;

 private:
  /// Files that are left out for one reason.
  struct LeftOut {
    void add(const fs::path& folder, const Names& names);
    std::string in_words(std::string_view reason) const;

    int64_t count = 0;
    fs::path first;
  };

  Split read_folders(const SplitFolder& split, bool trains);
  Split read_names(const SplitFolder& split, bool trains);
  std::string class_name(const fs::path& place, const std::string& name);
  bool is_known(const std::string& name, bool trains) const;
  void expect_known(const fs::path& place, const std::string& name, bool trains) const;
  void refuse_masks(const Folder& folder, const Folder& whole_class) const;
  void refuse_unread_class(const Folder& folder) const;

  fs::path root_;
  const SourceOptions& options_;
  Numbering& classes_;
  Dataset& dataset_;
  std::map<std::string, std::string> spellings_;
  LeftOut loose_, others_;
};

/// A file's name up to the number at its end: "cat" of cat.12.jpg, and "great pyrenees" of "great pyrenees
/// (3).png".
std::string label_in_name(std::string_view file);

}  // namespace gradus
