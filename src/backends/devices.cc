#include "backends/devices.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace gradus {
namespace {

OpenDevice open_gpus(DeviceName name, const DeviceOptions& options, std::optional<int> rank_on_host) {
  const xla::Driver driver = xla::Driver::ask();
  const auto found = static_cast<int>(driver.capabilities.size());
  const int count = std::max(1, options.count == 0 && !name.number ? found : options.count);
  int first = name.number.value_or(0);
  if (first < found) first = (first + rank_on_host.value_or(0)) % found;
  if (count == 1) name.number = first;
  if (rank_on_host)
    return {name, {xla::Client::open(xla::Plugin::nvidia(driver, options, first, count)), 0, count}};
  const xla::Plugin all = xla::Plugin::nvidia(driver, options, 0, std::max(found, first + count));
  const std::shared_ptr<xla::Client> client = xla::Client::open(all);
  // XLA leaves out a GPU that it cannot open, and the later ones move up.
  const std::vector<xla::Client::Device> opened = client->devices();
  const auto wanted = std::ranges::find(opened, first, &xla::Client::Device::number);
  if (wanted == opened.end())
    throw error("device", "XLA cannot open GPU {}", first)
        .fix("see what nvidia-smi says of it, or choose another");
  return {name, {client, static_cast<int>(wanted - opened.begin()), count}};
}

OpenDevice open_usual(const DeviceOptions& options, std::optional<int> rank_on_host) {
  if (xla::Driver::ask().capabilities.empty()) return open_device("cpu", options);
  try {
    return open_device("gpu", options, rank_on_host);
  } catch (const Error& lack) {
    if (options.count > 1) throw;
    return {.name = {"cpu"}, .passed_over = lack};
  }
}

}  // namespace

OpenDevice open_device(const std::string& name, const DeviceOptions& options,
                       std::optional<int> rank_on_host) {
  if (options.count < 0) throw error("device", "there cannot be {} of them", options.count);
  if (const double part = options.memory_fraction.value_or(1); std::isnan(part) || part <= 0 || part > 1)
    throw error("device", "the fraction of its memory is {}, but must be above 0 and at most 1", part);
  if (name == "auto") return open_usual(options, rank_on_host);
  OpenDevice device{DeviceName::of(name, "device")};
  if (options.count > 1 && (!device.name.is_xla() || device.name.number.value_or(0) > 0)) {
    throw error("device", "{} is one device, and {} are asked for", name, options.count)
        .fix("leave num_devices out, or use --device=gpu and choose the GPUs with CUDA_VISIBLE_DEVICES");
  }
  if (!device.name.is_xla()) return device;
  if (const std::optional<std::string> missing = xla::missing_from_build()) {
    throw error("device", "{} cannot be used: {}", name, *missing)
        .fix(
            "run `./run gpu`, which installs that and NVIDIA's plugin and builds again; or use --device=cpu");
  }

  if (device.name.kind == "gpu") {
    device = open_gpus(device.name, options, rank_on_host);
  } else {
    device.xla = {xla::Client::open(xla::Plugin::any(options.plugin)), 0, options.count};
  }
  auto& [client, first, count] = device.xla;
  const auto found = static_cast<int>(client->devices().size());
  if (count == 0) count = found;
  if (first + count <= found) return device;
  throw error("device", "the plugin has {}, and {} are needed", counted(found, "device"), first + count)
      .fix("lower num_devices");
}

std::shared_ptr<Backend> device_backend(const std::string& device, const DeviceOptions& options) {
  const OpenDevice open = open_device(device, options);
  if (open.xla.client) return xla_backend(open.xla);
  return open.name.kind == "cpu" ? cpu_backend() : reference_backend();
}

}  // namespace gradus
