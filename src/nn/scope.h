#pragma once

#include <functional>
#include <map>

#include "gradus/nn.h"
#include "nn/algebra.h"

namespace gradus {

/// How a state variable moves in one step.
struct StateChange {
  Variable variable;
  std::function<Value(Value current)> next;
};

/// A running statistic of a norm layer.
struct RunningStatistic {
  Variable variable;
  Value batch_stats;  ///< [N, ...]: what it moves toward, for each example.
  double momentum = 0;
};

struct Parameter {
  Variable variable;
  Role role;
};

/// The layers that turn features into logits, and so belong to one set of classes.
struct Head {
  bool has(Variable parameter) const;

  std::vector<Variable> parameters;  ///< Those of an auxiliary head too.
  bool is_linear = true;  ///< Whether the logits are linear in them, so that they can start from zero.
};

/// What the trainer adds to a scope's options.
struct ScopeHooks {
  /// i32 [N, 2], a pair for each example, such as its epoch and index. Dropout then depends on that pair
  /// and not on the batch around it. Without keys, it draws anew on each run.
  Value example_keys;
  /// Whether the batch norm at a path uses its running statistics even in training, and leaves them alone.
  std::function<bool(const std::string& path)> keeps_statistics;
  /// Whether unfrozen batch norms use batch statistics in evaluation too.
  bool measures_in_evaluation = false;
  /// Whether batch norm uses measure_expansion where it can.
  bool measures_expansions = false;
  /// Gives the name of the variable to read in place of the one that a layer asks for.
  std::function<std::string(const std::string& name)> substitute;
};

/// What all the scopes under one root share.
struct ScopeTree {
  static ScopeTree& of(const Scope& scope) { return *scope.tree_; }
  /// The scope's algebra: real, complex or quaternion. Widths count its elements, not floats.
  static const Algebra& algebra_of(const Scope& scope) { return *scope.algebra_; }
  static Scope in_algebra(Scope scope, const Algebra& algebra);
  /// The parameter that a layer has made under this name.
  static Variable parameter_of(const Scope& layer, const std::string& name);

  /// Notes a change for the scope's effect() to make.
  void change(Variable variable, std::function<Value(Value current)> next);
  /// The same for a statistic, which moves once for each norm group.
  void track(const RunningStatistic& statistic);

  Graph graph;
  ScopeOptions options;
  ScopeHooks hooks;
  std::vector<Parameter> parameters;
  std::vector<Variable> states;
  Head head;
  /// Filters over the images that the trainer computes from the data before its first step.
  std::optional<Variable> patch_whitening;
  std::vector<StateChange> changes;
  std::vector<RunningStatistic> statistics;
  std::map<std::string, int> random_calls;  ///< How often each scope has drawn a mask.
};

Scope hooked_scope(const Graph& graph, const ScopeOptions& options, ScopeHooks hooks);

std::vector<Variable> parameters_with(Role role, const Scope& scope);

/// The parameters and running statistics that a model has made in a scope.
std::vector<Variable> weights_of(const Scope& scope);

/// Whether a batch norm here uses batch statistics and updates its running ones.
bool measures_batch(const Scope& scope);

}  // namespace gradus
