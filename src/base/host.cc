#include "base/host.h"

#include <utility>
#include "base/machine.h"

namespace gradus {
namespace {

thread_local Host* innermost = nullptr;

}  // namespace

Host::Host() : outer_(std::exchange(innermost, this)), earlier_peak_(peak_resident_bytes()) {}
Host::~Host() { innermost = outer_; }
Host* Host::current() { return innermost; }

int64_t own_peak_bytes() {
  const int64_t peak = peak_resident_bytes();
  return innermost == nullptr || peak > innermost->earlier_peak_ ? peak : resident_bytes();
}

std::filesystem::path lasting(const std::filesystem::path& path) {
  return innermost == nullptr ? path : std::filesystem::absolute(path);
}

}  // namespace gradus
