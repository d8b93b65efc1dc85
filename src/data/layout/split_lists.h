#pragma once

#include <unordered_map>

#include "data/layout/found_tables.h"

namespace gradus {

/// The splits that a data set's tables give to its pictures, whatever gives the labels: by a column, or as
/// lists such as train.txt and test.txt.
class SplitLists {
 public:
  /// It stays empty unless the tables name a split that trains and one that validates, and agree.
  SplitLists(const std::vector<const FoundTable*>& tables, PictureFinder& finder);

  /// Empty for a picture that is in no list.
  std::string split_of(std::string_view file) const;

  Names splits;   ///< Their names.
  Names sources;  ///< The tables that they come from.

 private:
  std::unordered_map<std::string, size_t> by_file_;
};

}  // namespace gradus
