#pragma once

#include <algorithm>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"

// A TFRecord file is a sequence of byte strings, each with its length and checksums.
namespace gradus {

/// The bytes that stand for one record in a file.
std::string frame_record(std::string_view record);

class RecordReader {
 public:
  /// Throws an Error if the file cannot be read.
  explicit RecordReader(const fs::path& path);

  /// Empty at the end of the file, and from a record that is cut short or damaged.
  std::optional<std::string> next();
  /// Goes on from an earlier position().
  void seek(int64_t position) { stream_.seekg(position_ = std::min(position, size_)); }
  /// The end of the last record that next() gave. It reaches size() only in a sound file.
  int64_t position() const { return position_; }
  int64_t size() const { return size_; }

 private:
  std::optional<std::string> read_checked(uint64_t count);

  fs::path path_;
  std::ifstream stream_;
  int64_t position_ = 0;
  int64_t size_ = 0;
};

}  // namespace gradus
