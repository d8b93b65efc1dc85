#include "base/host.h"

#include <utility>

namespace gradus {
namespace {

thread_local Host* innermost = nullptr;

}  // namespace

Host::Host() : outer_(std::exchange(innermost, this)) {}
Host::~Host() { innermost = outer_; }
Host* Host::current() { return innermost; }

std::filesystem::path lasting(const std::filesystem::path& path) {
  return innermost == nullptr ? path : std::filesystem::absolute(path);
}

}  // namespace gradus
