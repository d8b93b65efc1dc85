#pragma once

#include "base/random.h"
#include "data/dataset.h"

namespace gradus {

/// TrivialAugment (Müller and Hutter, 2021) as in torchvision's TrivialAugmentWide: one of 14 operations, at
/// one of 31 strengths.
void trivial_augment(Image& image, Random& random, Image& spare);

}  // namespace gradus
