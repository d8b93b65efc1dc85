#pragma once

#include "formats/safetensors.h"
#include "gradus/graph.h"

namespace gradus {

/// Where the training pictures lie among a network's features: the directions of some clusters.
struct FeatureSummary {
  bool empty() const { return prototypes.empty(); }
  /// [clusters, width], each row of length 1.
  std::vector<float> directions() const;
  /// [N], from features [N, width]: the cosine distance to the nearest direction, over the threshold. Above
  /// 1, a picture is unfamiliar.
  Value unfamiliarity(Value features) const;

  int64_t width = 0;
  std::vector<int8_t> prototypes;  ///< [clusters, width], each row on a scale of its own.
  double threshold = 0;
};

/// What says how far to trust a model's answer for a picture. It changes no label, and is no tensor of the
/// model's. docs/checkpoints.md gives its format.
struct Confidence {
  /// What the metadata lacks stays as it is by default. Errors name the file.
  static Confidence from(const Metadata& metadata, const fs::path& file);
  /// Takes out of the metadata what it does not have itself.
  void write_to(Metadata& metadata) const;

  std::optional<double> temperature;  ///< The logits are divided by it.
  FeatureSummary summary;
};

}  // namespace gradus
