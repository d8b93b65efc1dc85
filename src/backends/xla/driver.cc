#include "backends/xla/driver.h"

#include <dlfcn.h>

namespace gradus::xla {
namespace {

template <class... Arguments>
bool succeeds(void* library, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  return function != nullptr && function(arguments...) == 0;
}

}  // namespace

Driver Driver::ask() {
  constexpr int kComputeCapabilityMajor = 75;
  void* library = dlopen("libcuda.so.1", RTLD_LAZY);
  if (library == nullptr) return {};
  Driver driver{.is_installed = true};
  if (int version = 0; succeeds(library, "cuDriverGetVersion", &version)) driver.cuda = version / 1000;
  int count = 0;
  if (!succeeds(library, "cuInit", 0U) || !succeeds(library, "cuDeviceGetCount", &count)) return driver;
  driver.generations.resize(count);
  for (int i = 0; i < count; ++i) {
    if (int device = 0; succeeds(library, "cuDeviceGet", &device, i))
      succeeds(library, "cuDeviceGetAttribute", &driver.generations[i], kComputeCapabilityMajor, device);
  }
  return driver;
}

}  // namespace gradus::xla
