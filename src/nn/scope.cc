#include <algorithm>

#include "gradus/nn.h"
#include "graph/op_call.h"

namespace gradus {

struct Scope::Tree {
  /// The variable of this name, made if the graph lacks it, and noted in `list` once.
  Variable obtain(const std::string& name, const TensorType& type, const Initializer& initializer,
                  std::vector<Variable>& list) const {
    const std::optional<Variable> known = graph.find_variable(name);
    const Variable variable = known ? *known : graph.variable(name, type, initializer);
    if (variable.type() != type) {
      throw error("Scope", "{} is asked for again as {}", describe(variable), to_string(type))
          .fix("give each layer a scope of its own, and call a shared one on inputs of the same width");
    }
    if (std::ranges::none_of(list, [&](Variable other) { return other.is(variable); }))
      list.push_back(variable);
    return variable;
  }

  Graph graph;
  ScopeOptions options;
  std::vector<Variable> parameters;
  std::vector<Variable> states;
  std::vector<StateChange> changes;
};

Scope::Scope(const Graph& graph, const ScopeOptions& options)
    : tree_(std::make_shared<Tree>(Tree{.graph = graph, .options = options})) {}

Scope Scope::operator[](const std::string& name) const {
  Scope child = *this;
  child.path_ += (path_.empty() ? "" : ".") + name;
  return child;
}

Scope Scope::operator[](int index) const { return (*this)[std::to_string(index)]; }

const Graph& Scope::graph() const { return tree_->graph; }
const ScopeOptions& Scope::options() const { return tree_->options; }

Variable Scope::parameter(const std::string& name, const Shape& shape, const Initializer& initializer) const {
  return tree_->obtain((*this)[name].path_, {f32, shape}, initializer, tree_->parameters);
}

Variable Scope::state(const std::string& name, const TensorType& type, const Initializer& initializer) const {
  return tree_->obtain((*this)[name].path_, type, initializer, tree_->states);
}

void Scope::change(Variable variable, std::function<Value(Value)> next) const {
  for (StateChange& earlier : tree_->changes) {
    if (!earlier.variable.is(variable)) continue;
    // A layer that is called twice moves its state twice, in order.
    earlier.next = [first = earlier.next, then = std::move(next)](Value current) {
      return then(first(current));
    };
    return;
  }
  tree_->changes.push_back({variable, std::move(next)});
}

void Scope::assign(Variable variable, Value value) const {
  change(variable, [value](Value) { return value; });
}

std::vector<Variable> Scope::parameters() const { return tree_->parameters; }
std::vector<Variable> Scope::states() const { return tree_->states; }
std::vector<StateChange> Scope::changes() const { return tree_->changes; }

Effect Scope::effect() const {
  Effect effect;
  for (const auto& [variable, next] : tree_->changes) effect += gradus::assign(variable, next(variable));
  return effect;
}

}  // namespace gradus
