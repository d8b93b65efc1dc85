#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace gradus {

inline constexpr int64_t kCacheLine = 64;

/// Zeroed bytes that start on a cache line. A large block is mapped by itself, on huge pages where the
/// system has them: it costs nothing until it is touched, and goes back to the system when freed.
class Memory {
 public:
  explicit Memory(int64_t size = 0);
  std::byte* data() const { return data_.get(); }
  int64_t size() const { return data_.get_deleter().size; }

 private:
  struct Release {
    int64_t size;
    void operator()(std::byte* data) const;
  };
  std::unique_ptr<std::byte, Release> data_;
};

/// Tells AddressSanitizer whether a part of some memory may be touched. Other builds ignore it.
void set_accessible(const void* start, int64_t size, bool accessible);

}  // namespace gradus
