#pragma once

#include <optional>

#include "data/transform_argument.h"
#include "formats/images/picture.h"

// The rules by which transforms choose a part of an image. A ratio is of width to height.
namespace gradus {

inline constexpr DrawRange kAreaShares{0, 1};
inline constexpr DrawRange kAspectRatios{0.001, 1000};

/// A part of this size at a random place. Along a side that is too short, it is the image that lies at
/// random.
Region anywhere(ImageSize image, ImageSize part, Random& random);

/// A part with a share of the area, and a ratio whose logarithm is uniform; or nothing, if ten draws do not
/// fit.
std::optional<Region> random_part(ImageSize image, DrawRange share, DrawRange ratio, Random& random);

/// As TensorFlow's sample_distorted_bounding_box: the ratio and the height are uniform, and the part covers a
/// tenth of the image at least. It is the whole image if 15 draws do not fit.
Region distorted_box(ImageSize image, DrawRange share, DrawRange ratio, Random& random);

/// The largest part in the middle whose ratio is allowed.
Region central_part(ImageSize image, DrawRange ratio);

/// A fraction of each side of the largest part in the middle that is shaped like `like`.
Region central_fraction(ImageSize image, ImageSize like, double fraction);

}  // namespace gradus
