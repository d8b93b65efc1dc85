#pragma once

#include "gradus/nn.h"

// A network as JSON text, so that it can be built again without the code that made it.
namespace gradus {

/// The scope's variables, and the steps from the images to the logits. Throws if one of those cannot be
/// stored.
std::string record(const Scope& scope, Value images, Value logits);

/// Returns the logits. Each step passes the checks of its function, so a damaged text gives an Error.
Value replay(const std::string& recording, const Scope& scope, Value images);

/// The [H, W, C] of the images that it takes.
Shape recorded_image(const std::string& recording);

/// Differs for values that are computed otherwise, or whose variables start elsewhere.
std::string digest_of(const Values& results);

}  // namespace gradus
