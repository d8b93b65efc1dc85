#pragma once

#include <deque>
#include <vector>

#include "gradus/graph.h"
#include "graph/node.h"

namespace gradus {

enum class Stage : uint8_t { forward, gradients, optimizer };

/// What each node of a graph is for, as far as its connections tell. Every list is indexed by node.
struct Wiring {
  explicit Wiring(const Graph& graph);
  int size() const { return static_cast<int>(nodes.size()); }

  const std::deque<Node>& nodes;
  std::vector<std::vector<int>> users;  ///< Rising.
  std::vector<bool> learned;            ///< It is a variable, or depends on one.
  std::vector<Stage> stages;
  /// 1, 2, ... for the nodes of each call of a model that is not differentiated while another is; else 0.
  std::vector<int> evaluations;
};

/// Whether it is a variable of the training, such as a velocity, and not of the model.
bool is_training_state(const Node& node);

}  // namespace gradus
