#include "bindings.h"

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace gradus::python;
  nb::set_leak_warnings(false);  // The default graph lives until the interpreter ends.
  const nb::exception<gradus::Error> mistake(module, "Error", PyExc_ValueError);
  module.attr("version") = GRADUS_VERSION;
  bind_graph(module);
  bind_ops(module);
  bind_layers(module);
  bind_trainer(module);
  bind_predictor(module);
}
