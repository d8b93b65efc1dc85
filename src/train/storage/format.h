#pragma once

#include <cstdint>
#include <string>

namespace gradus {

/// The version of a run folder's layout, of its checkpoints and of the metadata in its weights.
inline constexpr int kRunFormat = 2;

/// Whether this release reads files of that format.
inline bool is_known_format(int64_t format) { return format >= 1 && format <= kRunFormat; }

// The migration from format 1, which differs only in some names. ModelFile applies it as it reads a
// checkpoint.

std::string tensor_name_from_format_1(const std::string& name);
std::string progress_from_format_1(std::string json);

}  // namespace gradus
