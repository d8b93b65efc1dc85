#pragma once

#include "gradus/nn.h"
#include "settings/settings.h"
#include "train/storage/model_file.h"

namespace gradus {

/// The graph that evaluates a model, which needs no data.
struct Classifier {
  /// For images of this [H, W, C].
  Classifier(const Settings& settings, const Shape& image);

  Graph graph;
  Scope scope;
  Value images, logits;
};

/// Works out from the weights what `resolve` does from data: for another tool's file, the number of classes,
/// the input size and the transforms. Returns the [H, W, C] that the model takes.
Shape resolve_without_data(Settings& settings, const ModelFile& file);

/// The names of the outputs: from data.classes, or else from the file, or else their numbers.
std::vector<std::string> classes_of(const ModelFile& file, const Settings& settings);

}  // namespace gradus
