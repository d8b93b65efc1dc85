#include "formats/tfrecord.h"

#include <crc32c/crc32c.h>

#include <bit>
#include <cstring>
#include <utility>

#include "base/error.h"

// A record is its length in eight bytes, their checksum, its content, and the content's checksum.
namespace gradus {
namespace {

static_assert(std::endian::native == std::endian::little);
constexpr int64_t kFrameBytes = sizeof(uint64_t) + 2 * sizeof(uint32_t);

template <class T>
std::string little_endian(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

std::string checksum(std::string_view bytes) {
  return little_endian<uint32_t>(std::rotr(crc32c::Crc32c(bytes.data(), bytes.size()), 15) + 0xA282EAD8);
}

}  // namespace

std::string frame_record(std::string_view record) {
  const std::string length = little_endian<uint64_t>(record.size());
  return (length + checksum(length)).append(record).append(checksum(record));
}

RecordReader::RecordReader(const fs::path& path) : path_(path) {
  std::error_code failure;
  size_ = static_cast<int64_t>(fs::file_size(path, failure));
  if (!failure) stream_.open(path, std::ios::binary);  // Opening a pipe would never end.
  if (failure || !stream_) {
    throw error(path.string(), "cannot be read: {}", failure ? failure.message() : "Permission denied")
        .fix("check the path and its permissions");
  }
}

std::optional<std::string> RecordReader::next() {
  const std::optional<std::string> header = read_checked(sizeof(uint64_t));
  if (!header) return std::nullopt;
  uint64_t length = 0;
  std::memcpy(&length, header->data(), sizeof(length));
  std::optional<std::string> record = read_checked(length);
  if (record) position_ += kFrameBytes + std::ssize(*record);
  return record;
}

/// So many bytes, if they and their checksum follow. If not, the stream stays failed.
std::optional<std::string> RecordReader::read_checked(uint64_t count) {
  if (std::cmp_less_equal(count, size_ - position_)) {  // A length cannot claim memory by lying.
    std::string bytes(count, '\0');
    std::string stored(sizeof(uint32_t), '\0');
    stream_.read(bytes.data(), std::ssize(bytes)).read(stored.data(), std::ssize(stored));
    if (stream_.bad())
      throw error(path_.string(), "cannot be read past byte {}", position_).fix("check the disk");
    if (stream_ && stored == checksum(bytes)) return bytes;
  }
  stream_.setstate(std::ios::failbit);
  return std::nullopt;
}

}  // namespace gradus
