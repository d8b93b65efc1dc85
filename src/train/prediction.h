#pragma once

#include "train/saved_model.h"

namespace gradus {

struct Prediction {
  std::string path;
  std::vector<double> probabilities;  ///< In class order. Empty for a file that could not be read.
  std::string fault;                  ///< Why it could not.
};

/// Each file, and in each folder the pictures at any depth, by name. Throws if a path gives none.
std::vector<std::string> pictures_in(const std::vector<std::string>& paths);

/// Tells `take` of each picture in turn. The settings are resolved, for images of this [H, W, C].
void predict(SavedModel& model, const Settings& settings, const Shape& image,
             const std::vector<std::string>& pictures, const std::function<void(const Prediction&)>& take);

std::vector<double> probabilities_from(std::span<const float> logits);

}  // namespace gradus
