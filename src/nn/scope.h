#pragma once

#include <functional>

#include "gradus/nn.h"

namespace gradus {

/// How a piece of state moves in one step.
struct StateChange {
  Variable variable;
  std::function<Value(Value current)> next;
};

/// What the trainer adds to a scope's options.
struct ScopeHooks {
  /// i32 [N, 2], a pair for each example, such as its epoch and index. Dropout then depends on that pair
  /// and not on the batch around it. Without keys, it draws anew on each run.
  Value example_keys;
  /// Whether the batch norm at a path uses its running statistics even in training, and leaves them alone.
  std::function<bool(const std::string& path)> keeps_statistics;
};

/// What all the scopes under one root share.
struct ScopeTree {
  static ScopeTree& of(const Scope& scope) { return *scope.tree_; }

  /// Notes a change for the scope's effect() to make.
  void change(Variable variable, std::function<Value(Value current)> next);

  Graph graph;
  ScopeOptions options;
  ScopeHooks hooks;
  std::vector<Variable> parameters;
  std::vector<Variable> states;
  std::vector<StateChange> changes;
};

Scope hooked_scope(const Graph& graph, const ScopeOptions& options, ScopeHooks hooks);

/// Whether a batch norm here measures its batch, and moves its running statistics.
bool measures_batch(const Scope& scope);

}  // namespace gradus
