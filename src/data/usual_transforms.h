#pragma once

#include <optional>

#include "data/dataset.h"
#include "formats/json.h"

namespace gradus {

/// The training transforms for data, where the user has chosen none. They end at `size`, as [height, width].
Json default_transforms(const Dataset& data, const std::optional<Shape>& size);

}  // namespace gradus
