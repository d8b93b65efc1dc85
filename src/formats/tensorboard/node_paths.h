#pragma once

#include <string>
#include <vector>

#include "gradus/graph.h"

namespace gradus {

/// A unique path for each node, such as "layer2/0/conv1/conv2d" or "gradients/fc/matmul_1".
std::vector<std::string> node_paths(const Graph& graph);

}  // namespace gradus
