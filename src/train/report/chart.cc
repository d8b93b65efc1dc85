#include "train/report/chart.h"

#include <algorithm>
#include <cmath>

#include "base/shape.h"

namespace gradus {
namespace {

constexpr double kLeft = 50, kRight = 460, kTop = 30, kBottom = 230;

/// Has ticks at the multiples of `step` from `low` to `high`.
struct Axis {
  /// Over at least the range, in about five steps of 1, 2 or 5 times a power of ten.
  static Axis linear(double least, double most) {
    double step = std::pow(10, std::floor(std::log10((most - least) / 5)));
    for (const double factor : {2.0, 2.5, 2.0}) step *= 5 * step < most - least ? factor : 1;
    return {std::floor(least / step) * step, std::ceil(most / step) * step, step};
  }
  int ticks() const { return static_cast<int>(std::lround((high - low) / step)) + 1; }
  double tick(int index) const { return low + index * step; }
  double to_pixels(double from, double to, double value) const {
    return from + (to - from) * (value - low) / (high - low);
  }

  double low, high, step;
};

}  // namespace

Html draw(const LineChart& chart) {
  const auto scaled = [&](double x) { return chart.is_x_logarithmic ? std::log10(x) : x; };
  double min_x = HUGE_VAL;
  double max_x = -HUGE_VAL;
  double min_y = HUGE_VAL;
  double max_y = 1e-6;
  for (const Curve& curve : chart.curves) {
    for (const auto [x, y] : curve.points) {
      min_x = std::min(min_x, scaled(x));
      max_x = std::max(max_x, scaled(x));
      min_y = std::min(min_y, y);
      max_y = std::max(max_y, y);
    }
  }
  const Axis y_axis =
      Axis::linear(chart.starts_at_zero ? 0 : std::max(0.0, std::min(min_y, max_y - 10)), max_y);
  const Axis x_axis = chart.is_x_logarithmic
                          ? Axis{std::floor(min_x), std::max(std::ceil(max_x), std::floor(min_x) + 1), 1}
                          : Axis::linear(0, std::max(max_x, 1e-3));

  Html parts = html(
      R"(<text x="{}" y="16" font-weight="bold">{}</text><text x="{}" y="264" text-anchor="middle">{}</text>)",
      kLeft, chart.title, (kLeft + kRight) / 2, chart.x_label);
  for (int i = 0; i < y_axis.ticks(); ++i) {
    const double y = y_axis.to_pixels(kBottom, kTop, y_axis.tick(i));
    parts += html(
        R"(<path d="M{} {:.1f}H{}" stroke="#e3e7ec"/><text x="{}" y="{:.1f}" text-anchor="end">{:g}</text>)",
        kLeft, y, kRight, kLeft - 6, y + 4, y_axis.tick(i));
  }
  for (int i = 0; i < x_axis.ticks(); ++i) {
    parts += html(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:g}</text>)",
                  x_axis.to_pixels(kLeft, kRight, x_axis.tick(i)), kBottom + 17,
                  chart.is_x_logarithmic ? std::pow(10, x_axis.tick(i)) : x_axis.tick(i));
  }
  if (chart.exported_at) {
    const double x = x_axis.to_pixels(kLeft, kRight, *chart.exported_at);
    const bool is_on_left = x < (kLeft + kRight) / 2;
    parts += html(R"(<path d="M{0:.1f} {1}V{2}" stroke="#5b6675" stroke-dasharray="4 3"/>)"
                  R"(<text x="{3:.1f}" y="{4}" text-anchor="{5}" fill="#5b6675">exported</text>)",
                  x, kTop, kBottom, x + (is_on_left ? 4 : -4), kBottom - 6, is_on_left ? "start" : "end");
  }
  double legend_x = kLeft;
  for (const auto& [name, color, points] : chart.curves) {
    if (points.empty()) continue;
    if (chart.has_legend)
      parts +=
          html(R"(<text x="{}" y="284"><tspan fill="{}">&#9679;</tspan> {}</text>)", legend_x, color, name);
    legend_x += 30 + 6.5 * static_cast<double>(name.size());
    constexpr int64_t kMaxPoints = 500;
    constexpr int64_t kMaxDots = 30;
    Html line;
    Html dots;
    for (int64_t i = std::ssize(points) - 1; i >= 0; i -= ceil_div(std::ssize(points), kMaxPoints)) {
      const double x = x_axis.to_pixels(kLeft, kRight, scaled(points[i].x));
      const double y = y_axis.to_pixels(kBottom, kTop, points[i].y);
      line += html("{:.1f},{:.1f} ", x, y);
      if (std::ssize(points) <= kMaxDots) dots += html(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"/>)", x, y);
    }
    parts +=
        html(R"(<g fill="{0}"><polyline points="{1}" fill="none" stroke="{0}" stroke-width="2"/>{2}</g>)",
             color, line, dots);
  }
  return html(R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 480 {}" role="img" aria-label="{}" )"
              R"(font-family="sans-serif" font-size="12" style="background: white">{}</svg>)"
              "\n",
              chart.has_legend ? 292 : 270, chart.title, parts);
}

}  // namespace gradus
