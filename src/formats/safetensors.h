#pragma once

#include <fstream>
#include <functional>
#include <map>
#include <string>

#include "base/files.h"
#include "gradus/tensor.h"

namespace gradus {

using Metadata = std::map<std::string, std::string>;
using ByteSink = std::function<void(std::string_view bytes)>;

/// Opens a .safetensors file and checks its header against its size. Tensors are read one at a time.
class SafetensorsFile {
 public:
  struct Entry {
    std::string dtype;
    Shape shape;
    int64_t begin = 0;
    int64_t end = 0;
    /// The further begins and ends of a tensor that is stacked from several.
    std::vector<std::pair<int64_t, int64_t>> more;
  };

  explicit SafetensorsFile(fs::path path);
  const fs::path& path() const { return path_; }
  const std::map<std::string, Entry>& entries() const { return entries_; }
  const Metadata& metadata() const { return metadata_; }

  /// F16, BF16, F32 and F64 become f32; I32 and I64 become i32.
  Tensor read(const std::string& name);
  /// A tensor's bytes as they are stored, a chunk at a time.
  void read_stored(const std::string& name, const ByteSink& sink);
  /// Adds each element of a tensor to its sum, and tells whether all were finite.
  bool add_to(std::span<double> sums, const std::string& name);

  /// Reads the whole file, and throws unless it is as it was written with Checksum::yes.
  void verify_checksum();

 protected:
  // These change how the tensors are read. The file stays as it is.

  /// An empty name hides a tensor.
  void rename_tensors(std::string (*new_name)(const std::string& name));
  /// Joins tensors of one type and shape along their first axis.
  void stack_tensors(const std::vector<std::string>& parts, const std::string& name);

 private:
  std::string read_bytes(int64_t offset, int64_t count);
  void read_chunks(int64_t begin, int64_t end, const ByteSink& sink);
  template <class Take>
  void read_numbers(const std::string& name, Take take);
  void parse_header(const std::string& header);
  void check_coverage(int64_t data_size) const;

  fs::path path_;
  std::ifstream stream_;
  int64_t data_start_ = 0;
  std::map<std::string, Entry> entries_;
  Metadata metadata_;
};

/// Whether a dtype such as "BF16" is a floating-point one.
bool is_floating(std::string_view dtype);

/// A tensor that is made only when its turn to be written comes.
struct StoredTensor {
  std::string name;
  std::string dtype;
  Shape shape;
  std::function<void(const ByteSink& sink)> write;
};

/// i32 is stored as I64, which PyTorch's counters are.
StoredTensor stored(const std::string& name, const TensorType& type, std::function<Tensor()> make);
/// Numbers that are rounded to F16, BF16, F32 or F64.
StoredTensor stored(const std::string& name, const SafetensorsFile::Entry& like,
                    std::function<std::vector<double>()> make);

/// With one, the metadata's `checksum` is "crc32:" and the eight hexadecimal digits of the CRC-32 that the
/// whole file has when those digits are zeros.
enum class Checksum : uint8_t { no, yes };

/// Writes the file atomically.
void write_safetensors(const fs::path& path, std::vector<StoredTensor> tensors, Metadata metadata,
                       Checksum checksum);
void write_safetensors(const fs::path& path, const std::map<std::string, Tensor>& tensors,
                       const Metadata& metadata);

}  // namespace gradus
