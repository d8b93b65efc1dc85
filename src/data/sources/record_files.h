#pragma once

#include <optional>

#include "base/files.h"
#include "data/source.h"

namespace gradus {

/// What the description of a folder of TFRecord files says. Each record is an Example of TensorFlow.
struct RecordFolder {
  struct Shards {
    std::string name;                ///< Of the split.
    std::vector<std::string> files;  ///< From the description's folder.
    std::optional<int64_t> records;
  };

  fs::path description;
  std::vector<Shards> splits;
  std::vector<std::string> classes;  ///< May be empty.
  std::string picture_key = "image";
  std::string label_key = "label";
};

inline constexpr int64_t kMaxDescriptionBytes = 16 << 20;

/// Reads each record of the splits that are used, and keeps its label and where it lies.
/// If the options list all the names of the classes, the labels follow that order.
Dataset read_records(const RecordFolder& folder, const SourceOptions& options);

}  // namespace gradus
