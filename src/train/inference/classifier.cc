#include "train/inference/classifier.h"

#include <algorithm>

#include "data/transforms.h"
#include "train/setup/model_settings.h"
#include "train/step/objective.h"

namespace gradus {

Classifier::Classifier(const Settings& settings, const Shape& image)
    : scope(graph),
      images(graph.placeholder("image", {f32, {kBatch, image[0], image[1], image[2]}})),
      logits(logits_of(settings, scope, images)) {}

Shape resolve_without_data(Settings& settings, const ModelFile& file) {
  if (settings.get("model.name").is_null())
    throw error(file.path().string(), "does not say what model it is for").fix("name it with --model.name");
  const Model& model = model_of(settings);
  if (!model.recording.empty()) return model.input;

  // The first convolution has an axis for the image's channels, and the last parameter one for the classes.
  // In an algebra, an axis may be a multiple of those.
  Settings usual = settings;
  usual.fill_in("model.num_classes", model.classes);
  const Classifier probe(usual, model.input);
  const std::vector<Variable> parameters = probe.scope.parameters();
  const auto stored_size = [&](Variable parameter, int stored_axis, int axis, int64_t in_probe) {
    const auto entry = file.entries().find(parameter.name());
    if (entry == file.entries().end() || std::ssize(entry->second.shape) != parameter.rank()) return in_probe;
    return std::max<int64_t>(1, entry->second.shape[stored_axis] * in_probe / parameter.dim(axis));
  };
  settings.fill_in("model.num_classes", stored_size(parameters.back(), 0, 0, probe.logits.dim(1)));
  const Variable first = *std::ranges::find(parameters, 4, &Variable::rank);
  Shape image{model.input[0], model.input[1], stored_size(first, 1, 2, model.input[2])};

  settings.fill_in("data.val_transforms", Json::array());
  const auto transforms =
      parse_transforms(settings.get("data.val_transforms"), settings.place("data.val_transforms"));
  if (!settings.find<Shape>("model.input_size")) {
    const Shape given = transformed_shape(transforms, image);
    settings.set("model.input_size", Json{given[0], given[1]});
  }
  std::ranges::copy(settings.get<Shape>("model.input_size"), image.begin());
  return image;
}

std::vector<std::string> classes_of(const ModelFile& file, const Settings& settings) {
  auto names = settings.find<std::vector<std::string>>("data.classes").value_or(file.classes());
  const auto count = settings.get<int64_t>("model.num_classes");
  if (!names.empty() && std::ssize(names) != count) {
    throw error(settings.place("data.classes"), "has {} names, but the model has {} classes", names.size(),
                count)
        .fix("give one name for each");
  }
  while (std::ssize(names) < count) names.push_back(std::to_string(names.size()));
  return names;
}

}  // namespace gradus
