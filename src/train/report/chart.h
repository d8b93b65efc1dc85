#pragma once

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
};

/// An SVG element, which is also a whole SVG file. The y axis starts at 0, and so does a linear x axis.
Html draw(const LineChart& chart);

}  // namespace gradus
