#pragma once

#include "base/files.h"
#include "settings/settings.h"

namespace gradus {

/// The config.json that timm stores beside a model's weights.
class TimmConfig {
 public:
  /// Refuses one for a model that gradus lacks.
  explicit TimmConfig(const fs::path& path);

  /// Gives the model and its preprocessing, where the user has set none.
  void fill_in(Settings& settings, int64_t channels) const;
  /// The preprocessing that the weights expect. Warns where the settings differ from it.
  std::string check(const Settings& settings, int64_t channels) const;

 private:
  Json normalization(int64_t channels) const;
  Json evaluation_transforms(int64_t side, int64_t channels) const;

  std::string architecture_, filter_;
  int64_t side_ = 0;
  double crop_fraction_ = 1;
  std::vector<double> mean_, deviation_;
};

}  // namespace gradus
