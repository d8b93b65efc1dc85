#pragma once

#include "base/files.h"
#include "models/search_space.h"

// alpha.json: {"EPOCH": {"LAYER_savable": [ALPHA, ...], ...}, ...}
namespace gradus {

/// For each mask, in the order of its widths.
using Alphas = std::vector<std::vector<float>>;
using AlphaHistory = std::map<int64_t, Alphas>;

void write_alphas(const fs::path& path, const SearchSpace& space, const AlphaHistory& history);
/// A file that is missing or damaged has no epochs.
AlphaHistory read_alphas(const fs::path& path, const SearchSpace& space);

}  // namespace gradus
