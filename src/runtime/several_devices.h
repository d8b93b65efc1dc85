#pragma once

#include "passes/placement.h"
#include "runtime/backend.h"

namespace gradus {

/// A back end that shares out each program, and copies between the devices through the host. `own` is device
/// 0, and the others are opened when they are first needed.
std::shared_ptr<Backend> several_devices(std::shared_ptr<Backend> own, Sites sites,
                                         std::function<std::shared_ptr<Backend>(int device)> open);

}  // namespace gradus
