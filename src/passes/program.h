#pragma once

#include <functional>
#include <vector>

#include "graph/graph_data.h"

namespace gradus {

/// What one kind of run computes: the part of a graph that it needs, with every size known.
/// Nodes stand in an order in which they can be computed.
struct Program {
  struct Store {
    int variable;  ///< Its position in the Graph, which is also the attribute of a node that reads it.
    int value;
  };

  const Shape& shape(int id) const { return nodes[id].type.shape; }
  /// The outputs and the stored values: all that outlives a run.
  std::vector<int> results() const;

  std::vector<Node> nodes;
  /// The placeholder of each feed, as a position in the Graph.
  std::vector<int> feeds;
  std::vector<int> outputs;
  std::vector<Store> stores;
};

using ProgramPass = Program (*)(const Program&);

/// Fills in `request`, whose outputs and stores name nodes of the graph, with the nodes that they need.
/// A batch of 0 says that no feed has set one.
Program extract(const GraphData& graph, Program request, int64_t batch);

/// For each node, how often other nodes and the results use it.
std::vector<int> use_counts(const Program& program);

/// The same program without the nodes that no result needs.
Program prune(Program program);

/// Takes the node with this id, its inputs already moved, and adds to the new nodes. Returns the one that
/// gives its value.
using Rule = std::function<int(int id, Node node, std::vector<Node>& nodes)>;
/// The program that a rule makes of each node in turn, pruned.
Program rewrite(const Program& program, const Rule& rule);
int append(std::vector<Node>& nodes, Node node);

}  // namespace gradus
