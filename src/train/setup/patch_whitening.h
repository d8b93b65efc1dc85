#pragma once

#include "data/loader.h"

namespace gradus {

/// Filters [side, side, C, 2 x the numbers in a patch] after which the patches of the loader's first images
/// have the identity as their second moment. The first half are the moment's eigenvectors, each over the root
/// of its eigenvalue, from the largest down. The second half are their negatives.
Tensor patch_whitening_filters(Loader& loader, int64_t side);

}  // namespace gradus
