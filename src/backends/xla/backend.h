#pragma once

#include "backends/xla/client.h"
#include "gradus/session.h"

namespace gradus {

/// Compiles each program to one XLA module. The variables stay on the client's device.
std::shared_ptr<Backend> xla_backend(std::shared_ptr<xla::Client> client);

}  // namespace gradus
