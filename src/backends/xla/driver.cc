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
  constexpr int kComputeCapabilityMinor = 76;
  void* library = dlopen("libcuda.so.1", RTLD_LAZY);
  if (library == nullptr) return {};
  Driver driver{.is_installed = true};
  if (int version = 0; succeeds(library, "cuDriverGetVersion", &version)) driver.cuda = version / 1000;
  int count = 0;
  if (!succeeds(library, "cuInit", 0U) || !succeeds(library, "cuDeviceGetCount", &count)) return driver;
  driver.capabilities.resize(count);
  for (int i = 0; i < count; ++i) {
    int device = 0;
    int major = 0;
    int minor = 0;
    if (!succeeds(library, "cuDeviceGet", &device, i)) continue;
    succeeds(library, "cuDeviceGetAttribute", &major, kComputeCapabilityMajor, device);
    succeeds(library, "cuDeviceGetAttribute", &minor, kComputeCapabilityMinor, device);
    driver.capabilities[i] = 10 * major + minor;
  }
  return driver;
}

}  // namespace gradus::xla
