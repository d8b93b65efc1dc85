#pragma once

#include "train/inference/prediction_writer.h"

namespace gradus {

/// Copies pictures into a folder for each class. Those that are marked go to _unfamiliar/CLASS or
/// _unsure/CLASS, and those without any of several labels to _no_label. Nothing is overwritten or moved.
class SortedFolders {
 public:
  SortedFolders(fs::path root, const PredictionWriter& writer);

  /// Another file of the same name makes the copy's name get a number. The same file is not copied twice.
  void add(const fs::path& picture, const Prediction& prediction);

 private:
  void copy_into(const fs::path& inner, const fs::path& picture) const;

  fs::path root_;
  const PredictionWriter& writer_;
  std::vector<std::string> folders_;  // For each class.
};

}  // namespace gradus
