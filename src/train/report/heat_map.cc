#include "train/report/heat_map.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "formats/images/png_writer.h"
#include "train/inference/preprocessing.h"

namespace gradus {
namespace {

constexpr int64_t kHeatMapSide = 448;

/// Bilinear, at a place that is given as shares of the height and the width.
float evidence_at(const Tensor& evidence, double down, double across) {
  const auto between = [](double share, int64_t count) {
    const double place =
        std::clamp(share * static_cast<double>(count) - 0.5, 0.0, static_cast<double>(count - 1));
    const auto before = static_cast<int64_t>(place);
    return std::tuple(before, std::min(before + 1, count - 1),
                      static_cast<float>(place - static_cast<double>(before)));
  };
  const int64_t columns = evidence.shape()[1];
  const auto [top, bottom, lower] = between(down, evidence.shape()[0]);
  const auto [left, right, further] = between(across, columns);
  const std::span<const float> values = evidence.values();
  return std::lerp(std::lerp(values[top * columns + left], values[top * columns + right], further),
                   std::lerp(values[bottom * columns + left], values[bottom * columns + right], further),
                   lower);
}

/// The whole picture in its own proportions.
Thumbnail whole_picture(const Prediction& prediction) {
  Canvas canvas;
  canvas.open(*prediction.split, prediction.index);
  const int64_t longer = std::max(canvas.height(), canvas.width());
  const auto scaled = [&](int64_t side) { return std::max<int64_t>(1, side * kHeatMapSide / longer); };
  canvas.resize(scaled(canvas.height()), scaled(canvas.width()), {});
  const Image& image = canvas.image();
  const onnx::Normalization none{std::vector<float>(image.channels, 0),
                                 std::vector<float>(image.channels, 1)};
  return {Tensor::of(image.pixels, {1, image.height, image.width, image.channels}), 0, none, kHeatMapSide};
}

}  // namespace

Thumbnail with_evidence(Thumbnail picture, const Tensor& evidence) {
  const std::span<const float> values = evidence.values();
  const float mean = std::reduce(values.begin(), values.end()) / static_cast<float>(values.size());
  const float span = std::ranges::max(values) - mean;
  for (int64_t i = 0; i < picture.height * picture.width; ++i) {
    const auto centre = [](int64_t index, int64_t count) {
      return (static_cast<double>(index) + 0.5) / static_cast<double>(count);
    };
    const float above = evidence_at(evidence, centre(i / picture.width, picture.height),
                                    centre(i % picture.width, picture.width)) -
                        mean;
    const float heat = above > 0 && span > 0 ? std::min(1.0F, above / span) : 0;
    // Blue, then green and yellow, then red.
    const std::array colour{std::clamp(2.5F * heat - 0.5F, 0.0F, 1.0F),
                            std::clamp(1.5F - 3 * std::abs(heat - 0.5F), 0.0F, 1.0F),
                            std::max(0.0F, 0.6F - 1.5F * heat)};
    for (int c = 0; c < 3; ++c) {
      uint8_t& byte = picture.pixels[3 * i + c];
      byte = static_cast<uint8_t>(std::lrint(std::lerp(static_cast<float>(byte), 255 * colour[c], 0.5F)));
    }
  }
  return picture;
}

std::string draw_heat_map(const Prediction& prediction, const Tensor& evidence, const RunConfig& config) {
  const Preprocessing preprocessing(config, config.image[2]);
  const bool sees_all =
      std::ranges::all_of(preprocessing.steps, [](const Json& step) { return step["op"] == "resize"; });
  const Thumbnail drawn = with_evidence(
      sees_all ? whole_picture(prediction)
               : Thumbnail(*prediction.images, prediction.slot, preprocessing.normalization, kHeatMapSide),
      evidence);
  return encode_png(drawn.pixels, drawn.height, drawn.width, 3);
}

HeatMapFolder::HeatMapFolder(fs::path folder, const RunConfig& config)
    : folder_(std::move(folder)), config_(config) {
  make_writable_folder(folder_);
}

fs::path HeatMapFolder::write(const std::string& picture, const Prediction& prediction,
                              const Tensor& evidence) {
  const std::string stem = fs::path(picture).stem().string().substr(0, 200);
  std::string name = stem;
  for (int number = 2; !names_.insert(name).second; ++number) name = fmt::format("{}-{}", stem, number);
  fs::path file = folder_ / (name + ".heatmap.png");
  write_file(file, draw_heat_map(prediction, evidence, config_));
  return file;
}

}  // namespace gradus
