#pragma once

#include "settings/reader.h"
#include "train/storage/confidence.h"
#include "train/storage/weights.h"

// What the commands that take a MODEL share: finding its weights.

namespace gradus {

inline constexpr const char* kDefaultUse = "result";

struct SavedModel {
  /// The name in the file of the tensor that is wanted for a weight.
  std::string tensor_of(const std::string& weight) const {
    return set == WeightSet::result ? file.result_name(weight) : weight;
  }
  /// An export's own. A checkpoint has that of its run's result, if it is the result.
  Confidence confidence() const;

  ModelFile file;
  WeightSet set = WeightSet::result;
};

/// From a file or a run folder. `use` is result, last, best, ema or averaged.
SavedModel open_model(const fs::path& path, const std::string& use = kDefaultUse);

}  // namespace gradus
