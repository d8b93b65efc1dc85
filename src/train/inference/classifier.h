#pragma once

#include "gradus/nn.h"
#include "settings/run_config.h"
#include "train/storage/model_file.h"

namespace gradus {

/// The graph that evaluates a model, which needs no data.
struct Classifier {
  explicit Classifier(const RunConfig& config);

  Graph graph;
  Scope scope;
  Value images, logits;
};

/// The names of the outputs: from data.classes, or else from the file, or else their numbers.
std::vector<std::string> classes_of(const ModelFile& file, const RunConfig& config);

}  // namespace gradus
