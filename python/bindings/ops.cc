#include "arrays.h"
#include "ops/primitives.h"

namespace gradus::python {
namespace {

void bind_sources(nb::module_& module) {
  module.def("constant",
             [](const Graph& graph, const Array& value) { return constant(graph, tensor_of(value)); });
  module.def("fill", [](const Graph& graph, DType dtype, const Shape& shape, double value) {
    return fill(graph, {dtype, shape}, value);
  });
  module.def("zeros_like", zeros_like);
  module.def("ones_like", ones_like);
  module.def("linspace", linspace);
  module.def("range", range);
  module.def(
      "random_uniform",
      [](const Graph& graph, const Shape& shape, double low, double high, std::optional<uint64_t> seed) {
        return random_uniform(graph, shape, {low, high, seed});
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def(
      "random_normal",
      [](const Graph& graph, const Shape& shape, double mean, double stddev, std::optional<uint64_t> seed) {
        return random_normal(graph, shape, {mean, stddev, seed});
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

void bind_families(nb::module_& module) {
  module.def("unary", [](const Input& x, const std::string& name) {
    if (const OpDef* op = find_function(name)) return unary(*op, x);
    throw Error("unary", "there is no function " + name);
  });
  using OfOne = Value (*)(const Input&);
  for (const auto& [name, function] : std::initializer_list<std::pair<const char*, OfOne>>{
           {"negative", operator-}, {"silu", silu}, {"hard_sigmoid", hard_sigmoid}, {"hard_swish", hard_swish}, {"stop_gradient", stop_gradient}, {"flatten", flatten}, {"argmax", argmax}, {"global_avg_pool", global_avg_pool},
           {"softmax", softmax}, {"log_softmax", log_softmax}})
    module.def(name, function);

  using OfTwo = Value (*)(const Operand&, const Operand&);
  for (const auto& [name, function] : std::initializer_list<std::pair<const char*, OfTwo>>{
           {"add", operator+}, {"subtract", operator-}, {"multiply", operator*}, {"divide", operator/},
           {"maximum", maximum}, {"minimum", minimum}, {"less", less}, {"greater", greater}, {"equal", equal}})
    module.def(name, function);

  for (const auto& [name, function] :
       {std::pair{"sum", &sum}, {"mean", &mean}, {"max", &max}, {"min", &min}}) {
    module.def(name, [reduce = function](const Input& x, const Axes& axes, bool keep_dims) {
      return reduce(x, axes, {keep_dims});
    });
  }
  for (const auto& [name, function] : {std::pair{"max_pool", &max_pool}, {"avg_pool", &avg_pool}}) {
    module.def(name, [pool = function](const Input& x, Pair kernel, Pair stride, Sides padding) {
      return pool(x, {size_of(kernel), size_of(stride), padding_of(padding)});
    });
  }
}

}  // namespace

void bind_ops(nb::module_& module) {
  bind_sources(module);
  bind_families(module);
  module.def("where", where);
  module.def("cast", gradus::cast);
  module.def("reshape", reshape);
  module.def("broadcast_to", broadcast_to);
  module.def("transpose", transpose);
  module.def("slice", [](const Input& x, const std::vector<std::array<std::optional<int64_t>, 3>>& bounds) {
    std::vector<Range> ranges;
    for (const auto& [start, stop, step] : bounds) ranges.push_back({start, stop, step.value_or(1)});
    return slice(x, ranges);
  });
  module.def("matmul", matmul);
  module.def("conv2d", [](const Input& x, const Input& weight, Pair stride, Sides padding, Pair dilation,
                          int64_t groups) {
    return conv2d(x, weight, {size_of(stride), padding_of(padding), size_of(dilation), groups});
  });
  module.def("layer_norm", [](const Input& x, Value weight, Value bias, double epsilon) {
    return layer_norm(x, weight, bias, epsilon);
  });
  module.def("attention", [](const Input& qkv, int64_t heads) { return attention(qkv, heads); });
  module.def("one_hot", one_hot);
  module.def("cross_entropy", cross_entropy);
}

}  // namespace gradus::python
