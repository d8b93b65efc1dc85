#include "train/report/width_charts.h"

#include <algorithm>
#include <cmath>

#include "base/shape.h"
#include "base/text.h"

namespace gradus {
namespace {

constexpr int64_t kMaxColumns = 100;
constexpr double kMapLeft = 34, kMapTop = 6, kWidth = 260, kHeight = 140;

std::vector<double> softmax_of(const std::vector<float>& alphas) {
  const float top = std::ranges::max(alphas);
  std::vector<double> shares;
  double total = 0;
  for (const float alpha : alphas) total += shares.emplace_back(std::exp(alpha - top));
  for (double& share : shares) share /= total;
  return shares;
}

/// A column for an epoch, and a row for a width.
Html heat_map(const SearchSpace::Mask& mask, const std::vector<std::vector<float>>& columns, size_t chosen,
              int64_t first_epoch, int64_t last_epoch) {
  const double column_width = kWidth / static_cast<double>(columns.size());
  const double row_height = kHeight / static_cast<double>(mask.widths.size());
  const auto middle_of = [&](size_t row) {
    return kMapTop + kHeight - (static_cast<double>(row) + 0.5) * row_height;
  };
  Html svg = html(
      R"(<figure class="widths"><figcaption>{0}: <b>{1}</b></figcaption>)"
      R"(<svg viewBox="0 0 300 166" role="img" aria-label="The width of {0}"><g class="train" fill="currentColor" shape-rendering="crispEdges">)",
      join(mask.layers), mask.widths[chosen]);
  Html line;
  for (size_t column = 0; column < columns.size(); ++column) {
    const std::vector<double> shares = softmax_of(columns[column]);
    const double x = kMapLeft + static_cast<double>(column) * column_width;
    double mean = 0;
    for (size_t row = 0; row < shares.size(); ++row) {
      svg += html(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.2f}" height="{:.2f}" opacity="{:.2f}"/>)", x,
                  middle_of(row) - row_height / 2, column_width, row_height, shares[row]);
      mean += shares[row] * middle_of(row);
    }
    line += html("{:.1f},{:.1f} ", x + column_width / 2, mean);
  }
  svg += html(R"(</g><polyline class="eval" points="{}"/>)", line);
  for (size_t row = 0; row < mask.widths.size(); ++row) {
    if (mask.widths.size() > 10 && row % 2 != chosen % 2) continue;
    svg += html(R"(<text x="{}" y="{:.1f}" text-anchor="end" font-weight="{}">{}</text>)", kMapLeft - 4,
                middle_of(row) + 4, row == chosen ? "bold" : "normal", mask.widths[row]);
  }
  return svg +
         html(
             R"(<text x="{}" y="161">{}</text><text x="{}" y="161" text-anchor="end">epoch {}</text></svg></figure>)"
             "\n",
             kMapLeft, first_epoch, kMapLeft + kWidth, last_epoch);
}

}  // namespace

Html width_charts(const SearchSpace& space, const AlphaHistory& history, const SearchSpace::Choice& choice) {
  if (history.empty()) return {};
  Html page = html(
      R"(<h2>Widths</h2><p>After each epoch, the <b class="train">shade</b> is the chance of a width, the softmax of its )"
      R"(alpha. The <b class="eval">line</b> is the mean width.</p><div class="row">)");
  const int64_t stride = ceil_div(std::ssize(history), kMaxColumns);
  const int64_t last = history.rbegin()->first;
  for (size_t i = 0; i < space.masks.size(); ++i) {
    std::vector<std::vector<float>> columns;
    for (const auto& [epoch, alphas] : history) {
      if ((last - epoch) % stride == 0) columns.push_back(alphas[i]);
    }
    page += heat_map(space.masks[i], columns, choice[i], history.begin()->first, last);
  }
  return page + html("</div>\n");
}

}  // namespace gradus
