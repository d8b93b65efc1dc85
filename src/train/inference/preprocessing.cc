#include "train/inference/preprocessing.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "data/size_transforms.h"

namespace gradus {
namespace {

/// From N, [height, width] or {size: either}.
Shape size_in(const Json& argument) {
  if (argument.is_object()) return size_in(argument.at("size"));
  return argument.is_array() ? argument.get<Shape>() : Shape(2, argument.get<int64_t>());
}

Json described_resize(const Json& argument, bool is_exact) {
  const Json fields = argument.is_object() ? argument : Json{{"size", argument}};
  const bool has_both_sides = is_exact || fields.at("size").is_array();
  return {
      {"op", "resize"},
      {has_both_sides ? "size" : "shorter_side", has_both_sides ? Json(size_in(fields)) : fields.at("size")},
      {"filter", lower_case(fields.value("filter", "bilinear"))},
      {"antialias", fields.value("antialias", true)}};
}

PadFields pad_in(const Json& argument) { return PadFields({"data.val_transforms", "pad", argument}); }

/// The fill is given before the normalization, where zeros are the mean.
Json described_pad(const PadFields& pad, const onnx::Normalization& normalization) {
  const auto [top, bottom, left, right] = pad.margins;
  Json step{{"op", "pad"},
            {"by", top == bottom && left == right ? Shape{top, left} : Shape{top, bottom, left, right}}};
  if (pad.border != Border::zeros) {
    step["padding"] = kBorderNames[static_cast<size_t>(pad.border)];
    return step;
  }
  for (size_t c = 0; c < normalization.mean.size(); ++c)
    step["fill"].push_back(normalization.mean[c] + pad.fill * normalization.deviation[c]);
  return step;
}

/// normalize(normalize(x)) is one with mean + next mean * deviation, and the product of the deviations.
void compose(onnx::Normalization& so_far, const Json& next) {
  const auto number = [&](const char* key, size_t channel) {
    const Json& given = next.at(key);
    return (given.is_array() ? given[channel % given.size()] : given).get<float>();
  };
  for (size_t c = 0; c < so_far.mean.size(); ++c) {
    so_far.mean[c] += number("mean", c) * so_far.deviation[c];
    so_far.deviation[c] *= number("std", c);
  }
}

}  // namespace

Json transforms_for_pictures(const RunConfig& config) {
  Json list = without_randomness(config.data.val_transforms);
  auto size = config.model.input_size;
  bool pads = false;
  for (const Json& item : list) {
    if (item.contains("resize") || item.contains("center_resized_crop") ||
        (item.contains("center_crop") && !pads))
      return list;
    if (item.contains("center_crop")) {  // It takes back what the padding added.
      size = size_in(item.front());
      break;
    }
    if (!item.contains("pad")) continue;
    pads = true;
    const auto [top, bottom, left, right] = pad_in(item.front()).margins;
    size = {size[0] - top - bottom, size[1] - left - right};
  }
  list.insert(list.begin(), Json::object({{"resize", size}}));
  return list;
}

Preprocessing::Preprocessing(const RunConfig& config, int64_t channels)
    : steps(Json::array()), normalization{std::vector<float>(channels, 0), std::vector<float>(channels, 1)} {
  for (const Json& item : transforms_for_pictures(config)) {
    const std::string& name = item.begin().key();
    const Json& argument = item.front();
    if (name == "normalize") {
      compose(normalization, argument);
    } else if (name == "resize") {
      steps.push_back(described_resize(argument, /*is_exact=*/false));
    } else if (name == "center_resized_crop") {
      const double fraction =
          argument.is_object() ? argument.value("fraction", kCentralFraction) : kCentralFraction;
      steps.push_back({{"op", "center_fraction"}, {"fraction", fraction}, {"shape", size_in(argument)}});
      steps.push_back(described_resize(argument, /*is_exact=*/true));
    } else if (name == "pad") {
      steps.push_back(described_pad(pad_in(argument), normalization));
    } else {
      steps.push_back({{"op", name}, {"size", size_in(argument)}});
    }
  }
}

}  // namespace gradus
