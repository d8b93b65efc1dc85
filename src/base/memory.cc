#include "base/memory.h"

#include <sys/mman.h>

#include <cstring>
#include <new>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace gradus {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr int64_t kMappedFrom = INT64_MAX;  // The sanitizer guards only the heap.
#else
constexpr int64_t kMappedFrom = 1 << 18;
#endif

std::byte* allocate(int64_t size) {
  if (size < kMappedFrom) {
    return static_cast<std::byte*>(std::memset(::operator new(size, std::align_val_t(kCacheLine)), 0, size));
  }
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  madvise(data, size, MADV_HUGEPAGE);
  return static_cast<std::byte*>(data);
}

}  // namespace

Memory::Memory(int64_t size) : data_(allocate(size), Release{size}) {}

void Memory::Release::operator()(std::byte* data) const {
  if (size < kMappedFrom) {
    ::operator delete(data, std::align_val_t(kCacheLine));
  } else {
    munmap(data, size);
  }
}

#ifdef __SANITIZE_ADDRESS__
void set_accessible(const void* start, int64_t size, bool accessible) {
  (accessible ? __asan_unpoison_memory_region : __asan_poison_memory_region)(start, size);
}
#else
void set_accessible(const void*, int64_t, bool) {}
#endif

}  // namespace gradus
