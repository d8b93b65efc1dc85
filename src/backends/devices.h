#pragma once

#include "backends/xla/client.h"
#include "base/device_name.h"

namespace gradus {

/// A device that a name and options stand for, or several alike. One of XLA's stays open while this lives.
struct OpenDevice {
  DeviceName name;
  int count = 1;
  std::shared_ptr<xla::Client> client;  ///< Null unless XLA drives it.
};

/// What "auto" stands for: a GPU if there is one, with a plugin, and else the CPU.
std::string usual_device(const DeviceOptions& options);

/// Throws if something is missing. The processes that share a host take its GPUs in turn.
OpenDevice open_device(const std::string& name, const DeviceOptions& options, int rank_on_host = 0);

}  // namespace gradus
