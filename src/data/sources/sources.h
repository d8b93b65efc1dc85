#pragma once

#include <optional>

#include "base/files.h"
#include "data/source.h"

namespace gradus {

// Each gives nothing for a folder that is not in its layout, and throws for one that is, but is damaged.
std::optional<Dataset> read_idx_folder(const fs::path& folder);
std::optional<Dataset> read_cifar10_folder(const fs::path& folder);
std::optional<Dataset> read_cifar100_folder(const fs::path& folder);
// The same for folders of picture files. They read the splits that are chosen, whole.
std::optional<Dataset> read_upstride_folder(const fs::path& folder, const SourceOptions& options);
std::optional<Dataset> read_tfds_folder(const fs::path& folder, const SourceOptions& options);

/// Ten kinds of figure, each drawn at a random place, size, tilt and shade over noise.
Dataset draw_shapes(const Shape& image = {28, 28, 1});

}  // namespace gradus
