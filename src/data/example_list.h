#pragma once

#include "base/error.h"
#include "base/files.h"
#include "data/dataset.h"

namespace gradus {

/// In the place of a picture that a run has been told to go on without.
struct MissingPicture : Error {
  using Error::Error;
};

/// The examples of a run, in order, and the split that each was in. docs/training.md gives the file's format.
class ExampleList {
 public:
  /// The data must have its digests.
  static void write(const fs::path& path, const Dataset& data);
  ExampleList(std::string_view bytes, const std::string& place);

  int64_t trained() const;
  std::vector<uint64_t> trained_digests() const;
  /// Which examples of a split the run has trained on, under any name or label. What the run validated on is
  /// never among them. With `by_name`, also those that have such an example's name and other content; and if
  /// some are not found even so, all new examples, which may be those in another format.
  std::vector<bool> find_trained(const Split& split, bool by_name) const;
  /// Makes the splits of the data the listed ones. Reading a picture that it lacks throws MissingPicture.
  void restore(Dataset& data) const;

 private:
  struct Entry {
    uint64_t digest = 0;
    uint64_t name_key = 0;
    int64_t bytes = 0;
    int32_t label = 0;
    int32_t split = 0;  // As in Dataset::splits.
  };

  std::vector<Entry> entries_;
};

}  // namespace gradus
