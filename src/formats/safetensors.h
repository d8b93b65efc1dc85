#pragma once

#include <fstream>
#include <map>
#include <string>

#include "base/files.h"
#include "gradus/tensor.h"

namespace gradus {

using Metadata = std::map<std::string, std::string>;

/// Opens a .safetensors file and checks its header against its size. Tensors are read one at a time.
class SafetensorsFile {
 public:
  struct Entry {
    std::string dtype;
    Shape shape;
    int64_t begin = 0;
    int64_t end = 0;
  };

  explicit SafetensorsFile(fs::path path);
  const std::map<std::string, Entry>& entries() const { return entries_; }
  const Metadata& metadata() const { return metadata_; }

  /// F16, BF16, F32 and F64 become f32; I32 and I64 become i32.
  Tensor read(const std::string& name);

 private:
  std::string read_bytes(int64_t offset, int64_t count);
  void parse_header(const std::string& header);
  void check_coverage(int64_t data_size) const;

  fs::path path_;
  std::ifstream stream_;
  int64_t data_start_ = 0;
  std::map<std::string, Entry> entries_;
  Metadata metadata_;
};

/// Writes the file atomically. i32 tensors are stored as I64, which PyTorch's counters are.
void write_safetensors(const fs::path& path, const std::map<std::string, Tensor>& tensors,
                       const Metadata& metadata);

}  // namespace gradus
