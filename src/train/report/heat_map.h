#pragma once

#include "train/inference/prediction.h"
#include "train/report/thumbnail.h"

namespace gradus {

/// Lays colours over a picture, from blue where the evidence [rows, columns] is at most its mean to red where
/// it is greatest.
Thumbnail with_evidence(Thumbnail picture, const Tensor& evidence);

/// A PNG file of a picture with its evidence. It shows all of the picture if the model saw all of it.
std::string draw_heat_map(const Prediction& prediction, const Tensor& evidence, const RunConfig& config);

/// Writes each picture with its evidence into a folder, as NAME.heatmap.png.
class HeatMapFolder {
 public:
  HeatMapFolder(fs::path folder, const RunConfig& config);

  /// Returns the file. A second picture of one name gets a number.
  fs::path write(const std::string& picture, const Prediction& prediction, const Tensor& evidence);

 private:
  fs::path folder_;
  const RunConfig& config_;
  std::set<std::string> names_;
};

}  // namespace gradus
