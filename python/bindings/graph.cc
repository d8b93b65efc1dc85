#include <nanobind/stl/filesystem.h>

#include "arrays.h"
#include "graph/graph_data.h"

namespace gradus::python {
namespace {

using Unlocked = nb::call_guard<nb::gil_scoped_release>;

void bind_values(nb::module_& module) {
  module.attr("BATCH") = kBatch;
  nb::enum_<DType>(module, "DType").value("f32", f32).value("i32", i32);
  nb::class_<Value>(module, "Value")
      .def("dtype", &Value::dtype)
      .def("shape", &Value::shape)
      .def("name", &Value::name)
      .def("named", &Value::named)
      .def("device", &Value::device)
      .def("describe", [](Value value) { return to_string(value.type()); });
  const nb::class_<Variable, Value> variable(module, "Variable");
  nb::class_<Assignment>(module, "Assignment").def_ro("variable", &Assignment::variable);

  nb::class_<Graph>(module, "Graph")
      .def(nb::init<uint64_t>())
      .def("placeholder", [](const Graph& graph, const std::string& name, DType dtype,
                             const Shape& shape) { return graph.placeholder(name, {dtype, shape}); })
      .def("variable", [](const Graph& graph, const std::string& name,
                          const Array& initial) { return graph.variable(name, tensor_of(initial)); })
      .def("find", &Graph::find)
      .def("variables", [](const Graph& graph) {
        std::vector<Variable> all;
        for (const auto& [name, id] : GraphData::of(graph).names) {
          if (const std::optional<Variable> found = graph.find_variable(name)) all.push_back(*found);
        }
        return all;
      });
  // Its end must not wait for Python's collector.
  struct Placement {
    std::optional<DeviceScope> scope;
  };
  nb::class_<Placement>(module, "DeviceScope")
      .def(nb::init<>())
      .def("open", [](Placement& self, const Graph& graph,
                      const std::string& device) { self.scope.emplace(graph, device); })
      .def("close", [](Placement& self) { self.scope.reset(); });

  module.def("assign", [](Variable target, const Input& value) { return assign(target, value).assignments; });
  module.def("grad", nb::overload_cast<const Input&, const Values&>(&grad));
}

std::vector<Numbers> run(Session& session, const std::vector<std::pair<Value, Array>>& fed,
                         const Values& values, const std::vector<Assignment>& assignments) {
  std::vector<Tensor> tensors;
  {
    const nb::gil_scoped_release unlocked;
    std::vector<Feed> feeds;
    for (const auto& [placeholder, array] : fed) feeds.push_back({placeholder, tensor_of(array)});
    std::vector<Fetch> fetches(values.begin(), values.end());
    fetches.emplace_back(Effect{assignments});
    const Results results = session.run(feeds, fetches);
    for (const Value value : values) tensors.push_back(results[value]);
  }
  std::vector<Numbers> arrays;
  for (const Tensor& tensor : tensors) arrays.push_back(array_of(tensor));
  return arrays;
}

void bind_session(nb::module_& module) {
  nb::class_<Session>(module, "Session")
      .def("__init__",
           [](Session* self, const Graph& graph, const std::string& device, int threads) {
             new (self) Session(graph, device == "cpu" ? cpu_backend({threads}) : device_backend(device));
           })
      .def("run", run)
      .def("initialize", &Session::initialize, Unlocked())
      .def("close", &Session::close, Unlocked());

  nb::class_<EventWriter>(module, "EventWriter")
      .def(nb::init<const std::filesystem::path&>())
      .def("scalar", &EventWriter::scalar)
      .def("histogram", [](EventWriter& writer, const std::string& tag, const Array& values,
                           int64_t step) { writer.histogram(tag, tensor_of(values), step); })
      .def("graph", &EventWriter::graph)
      .def("flush", &EventWriter::flush);
}

}  // namespace

void bind_graph(nb::module_& module) {
  bind_values(module);
  bind_session(module);
}

}  // namespace gradus::python
