#pragma once

#include <optional>
#include <vector>

#include "train/report/html.h"

namespace gradus {

struct Curve {
  struct Point {
    double x, y;
  };
  std::string_view name, color;
  std::vector<Point> points;  ///< All finite.
};

struct LineChart {
  std::string_view title, x_label;
  std::vector<Curve> curves;
  bool is_x_logarithmic = false;
  bool starts_at_zero = true;         ///< Of the y axis.
  bool has_legend = false;            ///< It names the curves that have points.
  std::optional<double> exported_at;  ///< The x of a mark for the exported weights.
};

/// An SVG element, which is also a whole SVG file. A linear x axis starts at 0.
Html draw(const LineChart& chart);

}  // namespace gradus
