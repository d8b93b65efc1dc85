#include "runtime/backend.h"

#include <algorithm>

namespace gradus {

void HostBackend::write(int variable, const Tensor& value) {
  const Tensor& stored = variables_.try_emplace(variable, value.type()).first->second;
  std::ranges::copy(value.bytes(), stored.bytes().begin());
}

int64_t HostBackend::planned_bytes() const {
  int64_t bytes = 0;
  for (const auto& [variable, tensor] : variables_) bytes += std::ssize(tensor.bytes());
  return bytes;
}

}  // namespace gradus
