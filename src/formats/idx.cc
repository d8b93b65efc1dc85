#include "formats/idx.h"

#include <zlib.h>

#include <algorithm>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "base/shape.h"
#include "base/text.h"

// Two zero bytes, a type, a rank, that many big-endian 32-bit sizes, and the values.
namespace gradus {
namespace {

constexpr int64_t kLargestArray = int64_t{16} << 30;
constexpr int64_t kBestCompression = 1032;  // Of gzip.
constexpr uint8_t kUnsignedBytes = 0x08;

class Reader {
 public:
  explicit Reader(const fs::path& path) : path_(path), file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (!file_) throw error(path.string(), "cannot be read: {}", std::generic_category().message(errno));
    gzbuffer(file_.get(), 1 << 17);
    std::error_code unknown_size;
    max_reserved_ = std::clamp<int64_t>(static_cast<int64_t>(fs::file_size(path, unknown_size)), 0, 1 << 18) *
                    kBestCompression;
  }

  /// Up to `count` bytes. Memory is touched only as they come, so a header cannot claim it by lying.
  std::vector<uint8_t> read(int64_t count) {
    std::vector<uint8_t> bytes;
    bytes.reserve(std::min(count, max_reserved_));
    for (int64_t have = 0; have < count;) {
      const int64_t wanted = std::min<int64_t>(count - have, 1 << 16);
      bytes.resize(have + wanted);
      const int got = gzread(file_.get(), bytes.data() + have, wanted);
      int status = Z_OK;
      gzerror(file_.get(), &status);
      if (status == Z_ERRNO)
        throw error(path_.string(), "cannot be read: {}", std::generic_category().message(errno));
      if (status != Z_OK)
        throw broken(status == Z_BUF_ERROR ? "its gzip stream is cut short" : "its gzip stream is damaged");
      bytes.resize(have += got);
      if (got < wanted) break;
    }
    return bytes;
  }

  Error broken(const std::string& cause) const {
    return error(path_.string(), "is not a sound IDX file: {}", cause).fix("download or copy it again");
  }

 private:
  fs::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  int64_t max_reserved_ = 0;
};

}  // namespace

ByteArray read_idx(const fs::path& path) {
  Reader reader(path);
  const std::vector<uint8_t> magic = reader.read(4);
  if (magic.size() < 4 || magic[0] != 0 || magic[1] != 0 || magic[3] == 0)
    throw reader.broken("it does not start like one");
  if (magic[2] != kUnsignedBytes) {
    throw error(path.string(), "holds IDX type {:#04x}", magic[2])
        .fix("save it as unsigned bytes, type 0x08");
  }

  ByteArray array;
  int64_t count = 1;
  for (uint8_t axis = 0; axis < magic[3]; ++axis) {
    const std::vector<uint8_t> word = reader.read(4);
    if (word.size() < 4) throw reader.broken("it ends inside its header");
    const int64_t size = int64_t{word[0]} << 24 | word[1] << 16 | word[2] << 8 | word[3];
    if (size == 0) throw reader.broken("its header gives a size of 0");
    if (size > kLargestArray / count) throw reader.broken("its header claims more than the limit of 16 GiB");
    count *= array.shape.emplace_back(size);
  }
  array.values = reader.read(count);
  const std::string claim =
      fmt::format("its header says {}, which is {} bytes", to_string(array.shape), with_commas(count));
  if (std::ssize(array.values) < count)
    throw reader.broken(claim + ", but it ends after " + with_commas(std::ssize(array.values)));
  if (!reader.read(1).empty()) throw reader.broken(claim + ", but it holds more");
  return array;
}

}  // namespace gradus
