#pragma once

#include "train/inference/prediction.h"

namespace gradus {

/// From "0.9" or "90%". Throws an Error that names the place.
double parse_confidence(const std::string& given, std::string_view place);

struct HeatMap {
  std::string location;  ///< Of its picture: a path or a URL.
  Tensor evidence;
};

/// Writes predictions as text, JSON or CSV.
struct PredictionWriter {
  PredictionWriter(const Predictor& predictor, std::optional<int64_t> given_top,
                   std::optional<double> least_confidence);

  bool is_multi_label() const { return !thresholds.empty(); }
  /// With several labels, those that reach their thresholds.
  std::vector<std::string> names_found(const Prediction& prediction) const;
  /// Its marks by name: whether it is unfamiliar, and with a least confidence whether it is unsure. A mark
  /// that cannot be told is null.
  Json marks(const Prediction& prediction) const;

  std::string csv_header() const;
  std::string as_csv(const std::string& path, const Prediction& prediction) const;
  std::string as_json(const std::string& path, const Prediction& prediction,
                      const std::optional<HeatMap>& heat_map) const;
  std::string as_text(const std::string& path, const Prediction& prediction) const;

  const std::vector<std::string>& classes;
  const std::vector<double>& thresholds;
  int64_t top;
  bool is_top_given;
  std::optional<double> min_confidence;
};

}  // namespace gradus
