#include "models/own_model.h"

#include <set>

#include "formats/onnx/translate.h"
#include "graph/op_call.h"
#include "models/recording.h"
#include "nn/scope.h"

namespace gradus {
namespace {

std::set<int> ids_of(const Scope& scope) {
  std::set<int> ids;
  for (const auto& variables : {scope.parameters(), scope.states()}) {
    for (const Variable variable : variables) ids.insert(GraphData::id(variable));
  }
  return ids;
}

/// Checkpoints hold the scope's variables, and a step is fed only the batch.
void check_leaves(const Scope& scope, int first) {
  const std::set<int> known = ids_of(scope);
  const std::deque<Node>& nodes = GraphData::of(scope.graph()).nodes;
  for (int id = first; id < std::ssize(nodes); ++id) {
    if (known.contains(id) && nodes[id].name.starts_with("state.")) {
      throw error("model", "has the variable {}, but names under \"state\" are the optimizer's",
                  nodes[id].name)
          .fix("name that scope otherwise");
    }
    if ((nodes[id].op != &kVariable && nodes[id].op != &kPlaceholder) || known.contains(id)) continue;
    throw error("model", "makes the {} \"{}\" outside its scope", nodes[id].op->name, nodes[id].name)
        .fix("get variables from the scope's parameter and state, and random numbers from dropout");
  }
}

/// The model in training and in evaluation.
struct Trace {
  Trace(const Model& model, const Shape& image, int64_t classes)
      : images(graph.placeholder("image", {f32, {kBatch, image[0], image[1], image[2]}})) {
    const Scope training =
        hooked_scope(graph, {.training = true}, {graph.placeholder("key", {i32, {kBatch, 2}})});
    const auto first = static_cast<int>(GraphData::of(graph).nodes.size());
    Values results{assemble(model, training, images, {.classes = classes}).logits};
    for (const Assignment& change : training.effect().assignments) results.push_back(change.value);
    logits = assemble(model, evaluation, images, {.classes = classes}).logits;
    results.push_back(logits);
    for (const auto& unused_too : {training.parameters(), training.states()})
      results.insert(results.end(), unused_too.begin(), unused_too.end());

    if (training.parameters().empty()) throw error("model", "has no parameters").fix("give it a layer");
    if (ids_of(training) != ids_of(evaluation)) {
      throw error("model", "has other variables in training than in evaluation")
          .fix("ask for the same ones in both");
    }
    check_leaves(training, first);
    digest = digest_of(results);
  }

  Graph graph;
  Scope evaluation{graph};
  Value images, logits;
  std::string digest;
};

}  // namespace

Model own_model(const std::string& name, ModelFunction function) {
  const auto build = [function = std::move(function)](Layers& layers, Value images) {
    const TensorType wanted{f32, {images.dim(0), layers.options().classes}};
    const auto network = [&](const Scope& scope, Value x) {
      const Value logits = function(scope, x, wanted.shape[1]);
      if (logits.graph() == x.graph() && logits.type() == wanted) return logits;
      throw error("model", "gives {}, but the logits must be {}, in the images' graph", describe(logits),
                  to_string(wanted))
          .fix("end it with a dense layer that has a feature for each class");
    };
    return layers.apply(network, images);
  };
  return {.name = std::string(kOwnFamily) + name, .build = build};
}

Model recorded(Model model, const Shape& image, int64_t classes) {
  const Trace trace(model, image, classes);
  if (trace.digest != Trace(model, image, classes).digest) {
    throw error("model", "builds something else each time that it is called")
        .fix("draw first values with an initializer, and make any other random numbers outside the function");
  }
  model.name += "-" + trace.digest.substr(0, 8);
  model.input = image;
  model.classes = classes;
  model.recording = record(trace.evaluation, trace.images, trace.logits);
  // What cannot be exported is refused now, and not after the training.
  const GraphData& graph = GraphData::of(trace.graph);
  onnx::translate(trace.images, trace.logits, {},
                  [&](const std::string& name) { return graph.initial_value(graph.names.at(name)); });
  return model;
}

Model replayed(const std::string& name, const std::string& recording, int64_t classes) {
  const Shape image = recorded_image(recording);
  Model model = own_model("", [=](const Scope& scope, Value images, int64_t /*classes*/) {
    if (scope.options().training) throw lacks_function(name);
    if (const Shape given(images.shape().begin() + 1, images.shape().end()); given != image) {
      throw error(name, "was saved for images of {}, and gets {}", to_string(image), to_string(given))
          .fix("keep the size and the channels that it was trained with");
    }
    return replay(recording, scope, images);
  });
  model.name = name;
  model.input = image;
  model.classes = classes;
  model.recording = recording;
  return model;
}

Error lacks_function(const std::string& name) {
  return error(name, "is a Python function, which is needed here")
      .fix("give it to gradus.train as its model");
}

}  // namespace gradus
