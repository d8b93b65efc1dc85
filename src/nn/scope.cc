#include "nn/scope.h"

#include <algorithm>

#include "graph/op_call.h"
#include "ops/normalization.h"

namespace gradus {
namespace {

std::string variable_name(const ScopeTree& tree, const std::string& path) {
  return tree.hooks.substitute ? tree.hooks.substitute(path) : path;
}

/// Returns the variable of this name, and makes it if the graph lacks it.
Variable obtain(const ScopeTree& tree, const std::string& path, const TensorType& type,
                const Initializer& initializer) {
  const Graph& graph = tree.graph;
  const std::string name = variable_name(tree, path);
  const std::optional<Variable> known = graph.find_variable(name);
  const Variable variable = known ? *known : graph.variable(name, type, initializer);
  if (variable.type() != type) {
    throw error("Scope", "{} is asked for again as {}", describe(variable), to_string(type))
        .fix("give each layer a scope of its own, and call a shared one on inputs of the same width");
  }
  return variable;
}

}  // namespace

Scope::Scope(const Graph& graph, const ScopeOptions& options)
    : tree_(std::make_shared<ScopeTree>(ScopeTree{.graph = graph, .options = options})),
      algebra_(algebras().data()) {}

Scope Scope::operator[](const std::string& name) const {
  Scope child = *this;
  child.path_ += (path_.empty() ? "" : ".") + name;
  return child;
}

Scope Scope::operator[](int index) const { return (*this)[std::to_string(index)]; }

const Graph& Scope::graph() const { return tree_->graph; }
const ScopeOptions& Scope::options() const { return tree_->options; }

Variable Scope::parameter(const std::string& name, const Shape& shape, const Initializer& initializer,
                          std::optional<Role> role) const {
  const Variable variable = obtain(*tree_, (*this)[name].path_, {f32, shape}, initializer);
  if (std::ranges::none_of(tree_->parameters,
                           [&](const Parameter& known) { return known.variable.is(variable); }))
    tree_->parameters.push_back({variable, role.value_or(shape.size() >= 2 ? Role::kernel : Role::bias)});
  return variable;
}

Variable Scope::state(const std::string& name, const TensorType& type, const Initializer& initializer) const {
  const Variable variable = obtain(*tree_, (*this)[name].path_, type, initializer);
  if (std::ranges::none_of(tree_->states, [&](Variable known) { return known.is(variable); }))
    tree_->states.push_back(variable);
  return variable;
}

void Scope::assign(Variable variable, Value value) const {
  tree_->change(variable, [value](Value) { return value; });
}

std::vector<Variable> Scope::parameters() const {
  std::vector<Variable> variables;
  for (const Parameter& parameter : tree_->parameters) variables.push_back(parameter.variable);
  return variables;
}

std::vector<Variable> Scope::states() const { return tree_->states; }

Effect Scope::effect() const {
  Effect effect;
  for (const auto& [variable, next] : tree_->changes) effect += gradus::assign(variable, next(variable));
  return effect;
}

bool Head::has(Variable parameter) const {
  return std::ranges::any_of(parameters, [&](Variable own) { return own.is(parameter); });
}

Scope ScopeTree::in_algebra(Scope scope, const Algebra& algebra) {
  scope.algebra_ = &algebra;
  return scope;
}

Variable ScopeTree::parameter_of(const Scope& layer, const std::string& name) {
  const std::optional<Variable> variable =
      layer.graph().find_variable(variable_name(of(layer), layer[name].path()));
  if (!variable) throw error("Scope", "{} has no parameter {}", layer.path(), name);
  return *variable;
}

void ScopeTree::change(Variable variable, std::function<Value(Value)> next) {
  for (StateChange& earlier : changes) {
    if (!earlier.variable.is(variable)) continue;
    // A layer that is called twice moves its state twice, in order.
    earlier.next = [first = earlier.next, then = std::move(next)](Value current) {
      return then(first(current));
    };
    return;
  }
  changes.push_back({variable, std::move(next)});
}

void ScopeTree::track(const RunningStatistic& statistic) {
  statistics.push_back(statistic);
  change(statistic.variable, [statistic, group = options.norm_group](Value running) {
    return moving_average(running, statistic.batch_stats, statistic.momentum, group);
  });
}

Scope hooked_scope(const Graph& graph, const ScopeOptions& options, ScopeHooks hooks) {
  Scope scope(graph, options);
  ScopeTree::of(scope).hooks = std::move(hooks);
  return scope;
}

std::vector<Variable> parameters_with(Role role, const Scope& scope) {
  std::vector<Variable> variables;
  for (const Parameter& parameter : ScopeTree::of(scope).parameters) {
    if (parameter.role == role) variables.push_back(parameter.variable);
  }
  return variables;
}

std::vector<Variable> weights_of(const Scope& scope) {
  std::vector<Variable> weights = scope.parameters();
  for (const Variable state : scope.states()) weights.push_back(state);
  return weights;
}

bool measures_batch(const Scope& scope) {
  const ScopeHooks& hooks = ScopeTree::of(scope).hooks;
  return (scope.options().training || hooks.measures_in_evaluation) &&
         !(hooks.keeps_statistics && hooks.keeps_statistics(scope.path()));
}

}  // namespace gradus
