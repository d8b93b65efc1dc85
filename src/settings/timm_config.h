#pragma once

#include "base/files.h"
#include "gradus/tensor.h"
#include "settings/settings.h"

namespace gradus {

/// The config.json that timm stores beside a model's weights.
class TimmConfig {
 public:
  /// Refuses one for a model that gradus lacks, or whose model_args change what it computes.
  explicit TimmConfig(const fs::path& path);

  /// Gives the model and its preprocessing, where the user has set none.
  void fill_in(Settings& settings, int64_t channels) const;
  /// The preprocessing that the weights expect. Warns where the settings differ from it.
  std::string check(const Json& val_transforms, int64_t channels) const;

 private:
  Json normalization(int64_t channels) const;
  Json evaluation_transforms(const Shape& size, int64_t channels) const;
  /// What gradus has no transform for, in words.
  std::optional<std::string> unknown_preprocessing() const;

  std::string place_, architecture_, filter_, crop_mode_;
  Shape size_;
  std::optional<double> dropout_, drop_path_;
  double crop_fraction_ = 1;
  std::vector<double> mean_, deviation_;
};

}  // namespace gradus
