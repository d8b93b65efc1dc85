#pragma once

#include "passes/program.h"

namespace gradus {

struct Stage;

/// One pass over memory: a single node, a loop that computes many element-wise nodes and reductions, or a
/// stage of such steps.
struct Step {
  bool is_loop = false;
  Shape shape;  ///< What a loop runs over.
  /// The nodes that it reads from memory and writes to it. A loop computes all that lies between them.
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::shared_ptr<const Stage> stage;
  /// For a loop that is the epilogue or the prologue of products: all of their steps, in order.
  std::vector<Step> parts;
};

/// A program with its steps, in the order to run them. Leaves and views need none.
struct Schedule {
  Program program;
  std::vector<Step> steps;
};

/// Cuts a simplified program into steps.
Schedule fuse(Program program);

/// The node whose memory holds a value: the node itself, or the one under a view.
int storage_of(const Program& program, int id);

}  // namespace gradus
