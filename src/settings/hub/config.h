#pragma once

#include "base/files.h"
#include "gradus/tensor.h"
#include "settings/settings.h"

namespace gradus {

/// What pretrained weights say about their model and its preprocessing.
struct HubConfig {
  /// Gives the path of preprocessor_config.json, which only weights in transformers' format have.
  using FindPreprocessor = std::function<fs::path()>;

  /// From the config.json of timm or of transformers. Refuses one for a model that gradus lacks.
  static HubConfig read(const fs::path& path, const FindPreprocessor& preprocessor);
  /// That of the default weights, which is known without a download.
  static HubConfig of_default_weights();

  /// Gives the model and its preprocessing, where the user has set none.
  void fill_in(Settings& settings, int64_t channels) const;
  /// The preprocessing that the weights expect. Warns where the settings differ from it.
  std::string check(const Json& val_transforms, int64_t channels) const;

  std::string place, architecture;
  bool has_classifier = true;
  std::optional<double> dropout, drop_path, norm_epsilon;
  std::optional<std::string> pooling;

  Shape size{224, 224};
  std::string filter = "bicubic";
  std::string crop_mode = "center";  ///< One of timm's, or "whole" for a resize that leaves nothing out.
  double crop_fraction = 0.875;
  std::vector<double> mean{0.485, 0.456, 0.406}, deviation{0.229, 0.224, 0.225};
};

inline constexpr const char* kDefaultWeights = "timm/vit_small_patch14_dinov2.lvd142m";

}  // namespace gradus
