#include "data/usual_transforms.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "data/loader.h"

namespace gradus {
namespace {

constexpr int64_t kSampledPictures = 15;
constexpr int64_t kLongestThumbnailSide = 64;
constexpr int64_t kPhotoSide = 224;

Json for_pictures(const Split& split, const std::optional<Shape>& size) {
  const Json normalize =
      split.is_grey ? Json{{"normalize", {{"mean", 0.449}, {"std", 0.226}}}}
                    : Json{{"normalize", {{"mean", {0.485, 0.456, 0.406}}, {"std", {0.229, 0.224, 0.225}}}}};
  std::vector<Shape> shapes = sample_picture_shapes(split, kSampledPictures);
  std::ranges::sort(shapes);
  const Shape& median = shapes[shapes.size() / 2];
  // Such small pictures may be digits or letters, which a crop or a flip would spoil.
  if (std::max(median[0], median[1]) <= kLongestThumbnailSide)
    return Json::array({{{"resize", size.value_or(Shape{median[0], median[1]})}}, normalize});
  const Json crop{
      {"size", size ? Json(*size) : Json(kPhotoSide)}, {"scale", {0.35, 1}}, {"filter", "bicubic"}};
  return Json::array({{{"random_resized_crop", crop}}, "flip", normalize});
}

}  // namespace

Json default_transforms(const Dataset& data, const std::optional<Shape>& size) {
  if (data.train.read) return for_pictures(data.train, size);
  Json usual = Json::parse(data.default_transforms);
  if (size && *size != Shape{data.image[0], data.image[1]})
    usual.push_back(Json::object({{"resize", *size}}));
  return usual;
}

}  // namespace gradus
