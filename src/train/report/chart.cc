#include "train/report/chart.h"

#include <algorithm>
#include <cmath>

#include "base/shape.h"

namespace gradus {
namespace {

constexpr double kLeft = 50, kRight = 460, kTop = 30, kBottom = 230;

/// Has ticks at the multiples of `step` from `low` to `high`.
struct Axis {
  /// From 0 to at least `most`, in at most five steps of 1, 2 or 5 times a power of ten.
  static Axis linear(double most) {
    double step = std::pow(10, std::floor(std::log10(most / 5)));
    for (const double factor : {2.0, 2.5, 2.0}) step *= 5 * step < most ? factor : 1;
    return {0, std::ceil(most / step) * step, step};
  }
  int ticks() const { return static_cast<int>(std::lround((high - low) / step)) + 1; }
  double tick(int index) const { return low + index * step; }
  double between(double from, double to, double value) const {
    return from + (to - from) * (value - low) / (high - low);
  }

  double low, high, step;
};

}  // namespace

Html draw(const LineChart& chart) {
  const auto scaled = [&](double x) { return chart.is_x_logarithmic ? std::log10(x) : x; };
  double least_x = INFINITY, most_x = -INFINITY, most_y = 1e-6;
  for (const Curve& curve : chart.curves) {
    for (const auto [x, y] : curve.points) {
      least_x = std::min(least_x, scaled(x));
      most_x = std::max(most_x, scaled(x));
      most_y = std::max(most_y, y);
    }
  }
  const Axis up = Axis::linear(most_y);
  const Axis across = chart.is_x_logarithmic ? Axis{std::ceil(least_x) - 1, std::ceil(most_x), 1}
                                             : Axis::linear(std::max(most_x, 5.0));

  Html parts = html(
      R"(<text x="{}" y="16" font-weight="bold">{}</text><text x="{}" y="264" text-anchor="middle">{}</text>)",
      kLeft, chart.title, (kLeft + kRight) / 2, chart.x_label);
  for (int i = 0; i < up.ticks(); ++i) {
    const double y = up.between(kBottom, kTop, up.tick(i));
    parts += html(
        R"(<path d="M{} {:.1f}H{}" stroke="#e3e7ec"/><text x="{}" y="{:.1f}" text-anchor="end">{:g}</text>)",
        kLeft, y, kRight, kLeft - 6, y + 4, up.tick(i));
  }
  for (int i = 0; i < across.ticks(); ++i) {
    parts += html(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:g}</text>)",
                  across.between(kLeft, kRight, across.tick(i)), kBottom + 17,
                  chart.is_x_logarithmic ? std::pow(10, across.tick(i)) : across.tick(i));
  }
  for (const auto& [name, color, points] : chart.curves) {
    constexpr int64_t kMostPoints = 500, kMostDots = 30;
    Html line, dots;
    for (int64_t i = std::ssize(points) - 1; i >= 0; i -= ceil_div(std::ssize(points), kMostPoints)) {
      const double x = across.between(kLeft, kRight, scaled(points[i].x));
      const double y = up.between(kBottom, kTop, points[i].y);
      line += html("{:.1f},{:.1f} ", x, y);
      if (std::ssize(points) <= kMostDots) dots += html(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"/>)", x, y);
    }
    parts += html(
        R"(<g class="{0}" fill="{1}"><polyline points="{2}" fill="none" stroke="{1}" stroke-width="2"/>{3}</g>)",
        name, color, line, dots);
  }
  return html(R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 480 270" role="img" aria-label="{}" )"
              R"(font-family="sans-serif" font-size="12" style="background: white">{}</svg>)"
              "\n",
              chart.title, parts);
}

}  // namespace gradus
