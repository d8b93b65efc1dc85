#pragma once

#include <string>
#include <vector>

#include "formats/tensorboard/wiring.h"

namespace gradus {

/// The scope of the model that each operation works for, such as "layer2.0.conv1", or "loss" behind the last
/// layer. Only variables know their scope, so this follows the order and the connections of the nodes.
std::vector<std::string> node_scopes(const Wiring& graph);

}  // namespace gradus
