#include "arrays.h"
#include "graph/needs.h"
#include "ops/primitives.h"

namespace gradus::python {
namespace {

void bind_initializers(nb::module_& module) {
  const nb::class_<Initializer> initializer(module, "Initializer");
  module.def("filled", init::constant);
  module.def("given", [](const Array& array) -> Initializer {
    return [tensor = tensor_of(array)](const TensorType&, uint64_t) { return tensor; };
  });
  module.def("uniform", init::uniform);
  module.def("normal", init::normal);
  module.def("lecun_normal", init::lecun_normal);
  module.def("fan_out_normal", init::fan_out_normal);
  module.def("fan_in_uniform", init::fan_in_uniform);
}

void bind_scopes(nb::module_& module) {
  nb::class_<Scope>(module, "Scope")
      .def("__init__", [](Scope* self, const Graph& graph,
                          bool training) { new (self) Scope(graph, {.training = training}); })
      .def("child", [](const Scope& scope, const std::string& name) { return scope[name]; })
      .def("graph", [](const Scope& scope) { return scope.graph(); })
      .def("training", [](const Scope& scope) { return scope.options().training; })
      .def("parameter",
           [](const Scope& scope, const std::string& name, const Shape& shape,
              const Initializer& initializer) { return scope.parameter(name, shape, initializer); })
      .def("state",
           [](const Scope& scope, const std::string& name, const Shape& shape,
              const Initializer& initializer) { return scope.state(name, {f32, shape}, initializer); })
      .def("parameters", &Scope::parameters)
      .def("effect", [](const Scope& scope) { return scope.effect().assignments; });

  module.def("dense_layer",
             [](const Input& x, const Scope& scope, int64_t features, bool bias, const Initializer& weight) {
               return dense(scope, x, {features, bias, weight});
             });
  module.def("conv_layer",
             [](const Input& x, const Scope& scope, int64_t channels, Pair kernel, Pair stride, Sides padding,
                Pair dilation, int64_t groups, bool bias, const Initializer& weight) {
               return conv2d(scope, x,
                             {channels, size_of(kernel), size_of(stride), padding_of(padding),
                              size_of(dilation), groups, bias, weight});
             });
  module.def("norm_layer",
             [](const Input& x, const Scope& scope, double momentum, double epsilon,
                const Initializer& weight) { return batch_norm(scope, x, {momentum, epsilon, weight}); });
  module.def("layer_norm_layer", [](const Input& x, const Scope& scope, double epsilon) {
    return layer_norm(scope, x, {epsilon});
  });
  module.def("attention_layer",
             [](const Input& x, const Scope& scope, int64_t heads, const Initializer& weight) {
               return attention(scope, x, {heads, weight});
             });
  module.def("dropout_layer",
             [](const Input& x, const Scope& scope, double rate) { return dropout(scope, x, rate); });
}

std::vector<Variable> variables_behind(Value loss, std::vector<Variable> variables) {
  const std::set<int> needed = needed_for({loss});
  std::erase_if(variables, [&](Variable one) { return !needed.contains(GraphData::id(one)); });
  return variables;
}

/// The scope's changes, for the batch norms whose measurements the loss uses.
std::vector<Assignment> statistics_behind(Value loss, const Scope& scope) {
  const auto layer_of = [](const Assignment& change) {
    const std::string& name = change.variable.name();
    return name.substr(0, name.rfind('.') + 1);
  };
  const std::set<int> needed = needed_for({loss});
  std::vector<Assignment> changes = scope.effect().assignments;
  std::set<std::string> layers;
  for (const Assignment& change : changes) {
    for (const int id : needed_for({change.value}, &kGroupSum)) {
      if (GraphData::of(loss).nodes[id].op == &kGroupSum && needed.contains(id))
        layers.insert(layer_of(change));
    }
  }
  std::erase_if(changes, [&](const Assignment& change) { return !layers.contains(layer_of(change)); });
  return changes;
}

void bind_optimizers(nb::module_& module) {
  nb::class_<optim::Transform>(module, "Transform")
      .def("apply", [](const optim::Transform& self, const std::vector<std::pair<Variable, Value>>& gradients,
                       int number) {
        optim::Updates updates;
        for (const auto& [parameter, gradient] : gradients) updates.push_back({parameter, gradient});
        const auto numbered = [&](const Scope& scope, optim::Updates given) {
          return self(scope[number], std::move(given));
        };
        return optim::apply(numbered, updates).assignments;
      });
  module.def("variables_behind", variables_behind);
  module.def("statistics_behind", statistics_behind);
  module.def("chain", optim::chain);
  module.def("clip_by_global_norm", optim::clip_by_global_norm);
  module.def("sgd", [](const Operand& rate, double momentum, bool nesterov, double weight_decay) {
    return optim::sgd(rate, {momentum, nesterov, weight_decay});
  });
  for (const auto& [name, function] : {std::pair{"adam", &optim::adam}, {"adamw", &optim::adamw}}) {
    module.def(name, [make = function](const Operand& rate, double beta1, double beta2, double epsilon,
                                       double weight_decay) {
      return make(rate, {beta1, beta2, epsilon, weight_decay});
    });
  }
}

}  // namespace

void bind_layers(nb::module_& module) {
  bind_initializers(module);
  bind_scopes(module);
  bind_optimizers(module);
}

}  // namespace gradus::python
