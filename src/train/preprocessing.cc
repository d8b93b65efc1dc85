#include "train/preprocessing.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "data/transforms.h"

namespace gradus {
namespace {

/// From N, [height, width] or {size: either}.
Shape size_in(const Json& argument) {
  if (argument.is_object()) return size_in(argument.at("size"));
  return argument.is_array() ? argument.get<Shape>() : Shape(2, argument.get<int64_t>());
}

Json described_resize(const Json& argument) {
  const Json size = argument.is_object() ? argument.at("size") : argument;
  return {{"op", "resize"},
          {size.is_array() ? "size" : "shorter_side", size},
          {"filter", argument.is_object() ? argument.value("filter", "bilinear") : "bilinear"},
          {"antialias", true}};
}

/// normalize(normalize(x)) is one with mean + next mean * deviation, and the product of the deviations.
void compose(onnx::Normalization& so_far, const Json& next) {
  const auto figure = [&](const char* key, size_t channel) {
    const Json& given = next.at(key);
    return (given.is_array() ? given[channel % given.size()] : given).get<float>();
  };
  for (size_t c = 0; c < so_far.mean.size(); ++c) {
    so_far.mean[c] += figure("mean", c) * so_far.deviation[c];
    so_far.deviation[c] *= figure("std", c);
  }
}

}  // namespace

Json transforms_for_pictures(const Settings& settings) {
  Json list = without_randomness(settings.get("data.val_transforms"));
  auto size = settings.get<Shape>("model.input_size");
  bool pads = false;
  for (const Json& item : list) {
    if (item.contains("resize") || (item.contains("center_crop") && !pads)) return list;
    if (item.contains("center_crop")) {  // It takes back what the padding added.
      size = size_in(item.front());
      break;
    }
    if (!item.contains("pad")) continue;
    pads = true;
    for (const int axis : {0, 1}) size[axis] -= 2 * size_in(item.front())[axis];
  }
  list.insert(list.begin(), Json::object({{"resize", size}}));
  return list;
}

Preprocessing::Preprocessing(const Settings& settings, int64_t channels)
    : steps(Json::array()), normalization{std::vector<float>(channels, 0), std::vector<float>(channels, 1)} {
  for (const Json& item : transforms_for_pictures(settings)) {
    const std::string& name = item.begin().key();
    const Json& argument = item.front();
    if (name == "normalize") {
      compose(normalization, argument);
    } else if (name == "resize") {
      steps.push_back(described_resize(argument));
    } else if (name == "pad") {  // With zeros, which after a normalize are the mean.
      steps.push_back({{"op", name}, {"by", size_in(argument)}, {"fill", normalization.mean}});
    } else {
      steps.push_back({{"op", name}, {"size", size_in(argument)}});
    }
  }
}

}  // namespace gradus
