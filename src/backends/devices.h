#pragma once

#include "backends/xla/backend.h"
#include "base/device_name.h"
#include "gradus/error.h"

namespace gradus {

/// A device that a name and options stand for, or several alike. One of XLA's stays open while this lives.
struct OpenDevice {
  DeviceName name;
  xla::Devices xla;                  ///< Its client is null unless XLA drives it.
  std::optional<Error> passed_over;  ///< Why "auto" has not taken a GPU that is there.
};

/// Throws if something is missing.
///
/// XLA settles once which GPUs a process sees. A run says which of its host's processes it is: these take the
/// GPUs in turn, and each leaves all others alone. Without that, all are opened, for sessions yet to come.
OpenDevice open_device(const std::string& name, const DeviceOptions& options,
                       std::optional<int> rank_on_host = {});

}  // namespace gradus
