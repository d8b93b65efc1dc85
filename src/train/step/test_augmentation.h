#pragma once

#include "gradus/nn.h"
#include "settings/run_config.h"

namespace gradus {

/// The logits that a trained model answers with. `plain` are those of the images themselves, and with
/// data.test_augmentation the model also sees their mirror images, and perhaps copies that are moved
/// diagonally by a pixel. The unmoved views then weigh as much as all the others.
Value answering_logits(const RunConfig& config, const Scope& scope, Value images, Value plain);

}  // namespace gradus
