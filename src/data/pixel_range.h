#pragma once

#include "data/dataset.h"

namespace gradus {

/// What the headers of some pictures from all over a split show.
struct SampleSurvey {
  bool has_deep_pictures = false;
  std::optional<std::string> dropped_bands;  ///< A note for the user.
};

SampleSurvey survey_samples(const Split& split);

/// The range of the numbers in a split's pictures of more than 8 bits, from up to a thousand of them. It
/// leaves out marks for missing data and a few far outliers, such as hot pixels, and is rounded outward, so
/// that a new picture seldom changes it. Nothing if the pictures fill most of their type's range anyway.
std::optional<PixelRange> find_pixel_range(const Split& split, int threads);

}  // namespace gradus
