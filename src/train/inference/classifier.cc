#include "train/inference/classifier.h"

#include <algorithm>

#include "train/step/objective.h"

namespace gradus {

Classifier::Classifier(const RunConfig& config)
    : scope(graph),
      images(graph.placeholder("image", {f32, {kBatch, config.image[0], config.image[1], config.image[2]}})),
      logits(logits_of(config, scope, images)) {}

std::vector<std::string> classes_of(const ModelFile& file, const RunConfig& config) {
  auto names = config.data.classes.value_or(file.classes());
  const auto count = config.model.num_classes;
  if (!names.empty() && std::ssize(names) != count) {
    throw error(config.place("data.classes"), "has {} names, but the model has {} classes", names.size(),
                count)
        .fix("give one name for each");
  }
  while (std::ssize(names) < count) names.push_back(std::to_string(names.size()));
  return names;
}

}  // namespace gradus
