#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct evp_md_ctx_st;
struct XXH3_state_s;

namespace gradus {

/// The SHA-256 of the bytes, in hexadecimal.
std::string sha256(std::string_view bytes);

/// A cryptographic hash of bytes that come in chunks.
class SecureHash {
 public:
  static SecureHash sha256();
  /// The name that git gives a file of this size.
  static SecureHash git_blob(int64_t size);

  void add(std::string_view bytes);
  /// In hexadecimal. Nothing can be added afterwards.
  std::string finish();

 private:
  explicit SecureHash(const char* algorithm);

  std::shared_ptr<evp_md_ctx_st> state_;
};

/// XXH3, which is as fast as memory. It tells contents apart, but is no defence against forgery.
uint64_t content_hash(std::string_view bytes);

/// The same for bytes that come in chunks.
class ContentHash {
 public:
  ContentHash();

  void add(std::string_view bytes);
  uint64_t value() const;

 private:
  std::shared_ptr<XXH3_state_s> state_;
};

/// The bytes of a vector, an array or a span.
template <class Range>
std::string_view bytes_of(const Range& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(*values.data())};
}

/// The inverse of bytes_of. Bytes that fill no whole value are dropped.
template <class T>
std::vector<T> from_bytes(std::string_view bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(T));
  return values;
}

}  // namespace gradus
