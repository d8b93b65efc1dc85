#include "backends/devices.h"

#include <algorithm>
#include <cmath>

#include "backends/xla/backend.h"
#include "base/error.h"
#include "base/text.h"

namespace gradus {

std::string usual_device(const DeviceOptions& options) {
  const xla::Driver driver = xla::Driver::ask();
  if (xla::missing_from_build() || driver.generations.empty()) return "cpu";
  try {
    xla::Plugin::nvidia(driver, options, 0, 1);
    return "gpu";
  } catch (const Error&) {
    return "cpu";
  }
}

OpenDevice open_device(const std::string& name, const DeviceOptions& options, int rank_on_host) {
  if (options.count < 0) throw error("device", "there cannot be {} of them", options.count);
  if (const double part = options.memory_fraction.value_or(1); std::isnan(part) || part <= 0 || part > 1)
    throw error("device", "the fraction of its memory is {}, but must be above 0 and at most 1", part);
  OpenDevice device{DeviceName::of(name == "auto" ? usual_device(options) : name, "device"),
                    std::max(options.count, 1)};
  const std::string shown = device.name.text();
  if (device.count > 1 && (!device.name.is_xla() || device.name.number.value_or(0) > 0)) {
    throw error("device", "{} is one device, and {} are asked for", shown, device.count)
        .fix("leave num_devices out, or use --device=gpu and choose the GPUs with CUDA_VISIBLE_DEVICES");
  }
  if (!device.name.is_xla()) return device;
  if (const std::optional<std::string> missing = xla::missing_from_build()) {
    throw error("device", "{} cannot be used: {}", shown, *missing)
        .fix(
            "run `./run gpu`, which installs that and NVIDIA's plugin and builds again; or use --device=cpu");
  }

  if (device.name.kind == "xla") {
    device.client = xla::Client::open(xla::Plugin::any(options.plugin));
    const auto found = static_cast<int>(device.client->devices().size());
    if (options.count == 0) device.count = found;
    if (device.count <= found) return device;
    throw error("device", "the plugin has {}, and {} are asked for", counted(found, "device"), device.count)
        .fix("lower num_devices");
  }
  const xla::Driver driver = xla::Driver::ask();
  const auto found = static_cast<int>(driver.generations.size());
  int first = device.name.number.value_or(0);
  if (options.count == 0 && !device.name.number) device.count = std::max(found, 1);
  if (first < found) first = (first + rank_on_host) % found;
  device.client = xla::Client::open(xla::Plugin::nvidia(driver, options, first, device.count));
  if (device.count == 1) device.name.number = first;
  return device;
}

std::shared_ptr<Backend> device_backend(const std::string& device, const DeviceOptions& options) {
  const OpenDevice open = open_device(device, options);
  if (open.client) return xla_backend(open.client, open.count);
  return open.name.kind == "cpu" ? cpu_backend() : reference_backend();
}

}  // namespace gradus
