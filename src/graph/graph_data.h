#pragma once

#include <deque>
#include <map>
#include <memory>

#include "gradus/graph.h"
#include "graph/node.h"

namespace gradus {

struct BatchShard;

/// What the handles Graph and Value point to.
struct GraphData : std::enable_shared_from_this<GraphData> {
  static GraphData& of(const Graph& graph) { return *graph.data_; }
  static GraphData& of(Value value);
  static int id(Value value) { return value.id_; }
  static const Node& node(Value value) { return of(value).nodes[value.id_]; }

  Graph graph() { return Graph(shared_from_this()); }
  Value value(int id);
  Value add(Node node);
  Tensor initial_value(int variable) const;

  uint64_t seed = 0;
  std::deque<Node> nodes;  // A deque, so that references outlive growth.
  std::map<std::string, int> names;
  std::map<int, Initializer> initializers;
  /// Variables that every run which reads them also assigns: the counters of random operations.
  std::map<int, int> next_on_read;
  /// Those that scopes have named, after "" for the session's own; and the one that new nodes get.
  std::vector<std::string> devices{""};
  int16_t device = 0;
  /// Set where a batch is one shard of a larger update. Batch norm reads it.
  std::shared_ptr<const BatchShard> shard;
};

}  // namespace gradus
