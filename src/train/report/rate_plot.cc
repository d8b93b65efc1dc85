#include "train/report/rate_plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "formats/images/png_writer.h"

namespace gradus {
namespace {

using Color = std::array<uint8_t, 3>;
constexpr Color kInk{40, 40, 40};
constexpr Color kGrid{225, 225, 225};
constexpr Color kCurve{31, 119, 180};

constexpr int kWidth = 900;
constexpr int kHeight = 560;
constexpr int kLeft = 110;
constexpr int kRight = kWidth - 50;
constexpr int kTop = 50;
constexpr int kBottom = kHeight - 80;

// Letters of 5 x 7 dots. Each octal digit pair is a row, from the top.
constexpr std::string_view kLetters = "0123456789.-+aegilnorst";
constexpr auto kGlyphs = std::to_array<uint64_t>({
    016'21'23'25'31'21'16, 004'14'04'04'04'04'16, 016'21'01'02'04'10'37, 036'01'01'16'01'01'36,
    002'06'12'22'37'02'02, 037'20'36'01'01'21'16, 006'10'20'36'21'21'16, 037'01'02'04'10'10'10,
    016'21'21'16'21'21'16, 016'21'21'17'01'02'14, 000'00'00'00'00'14'14, 000'00'00'16'00'00'00,
    000'04'04'37'04'04'00, 000'00'16'01'17'21'17, 000'00'16'21'37'20'16, 000'17'21'21'17'01'16,
    004'00'14'04'04'04'16, 014'04'04'04'04'04'16, 000'00'26'31'21'21'21, 000'00'16'21'21'21'16,
    000'00'26'31'20'20'20, 000'00'17'20'16'01'36, 010'10'36'10'10'11'06,
});
constexpr int kDot = 2;
constexpr int kLetterWidth = 6 * kDot;

class Sheet {
 public:
  void square(int x, int y, int side, const Color& color) {
    for (int row = std::max(y, 0); row < std::min(y + side, kHeight); ++row) {
      for (int column = std::max(x, 0); column < std::min(x + side, kWidth); ++column)
        std::ranges::copy(color, pixels_.begin() + int64_t{3} * (row * kWidth + column));
    }
  }

  void line(int x0, int y0, int x1, int y1, int thickness, const Color& color) {
    const int steps = std::max({std::abs(x1 - x0), std::abs(y1 - y0), 1});
    for (int i = 0; i <= steps; ++i)
      square(x0 + (x1 - x0) * i / steps, y0 + (y1 - y0) * i / steps, thickness, color);
  }

  /// Around a point.
  void text(int x, int y, std::string_view words) {
    x -= static_cast<int>(words.size()) * kLetterWidth / 2;
    for (const char letter : words) {
      const size_t index = kLetters.find(letter);
      const uint64_t glyph = index == std::string_view::npos ? 0 : kGlyphs[index];
      for (int bit = 0; bit < 7 * 6; ++bit) {
        if ((glyph >> bit & 1) != 0) square(x + (4 - bit % 6) * kDot, y + (3 - bit / 6) * kDot, kDot, kInk);
      }
      x += kLetterWidth;
    }
  }

  std::string png() const { return encode_png(pixels_, kHeight, kWidth, 3); }

 private:
  std::vector<uint8_t> pixels_ = std::vector<uint8_t>(size_t{3} * kWidth * kHeight, 255);
};

/// Ticks at the multiples of `step` that enclose some values, and the pixels of the outer two.
struct Axis {
  Axis(double least, double most, double tick_step, int first_pixel, int last_pixel)
      : step(tick_step),
        first(std::floor(least / step)),
        ticks(std::max(1, static_cast<int>(std::ceil(most / step - first - 1e-9)))),
        from(first_pixel),
        to(last_pixel) {}

  double tick(int index) const { return (first + index) * step; }
  int pixel(double value) const {
    const double share = std::clamp((value / step - first) / ticks, 0.0, 1.0);
    return from + static_cast<int>(std::lround(share * (to - from)));
  }

  double step, first;
  int ticks, from, to;
};

/// 1, 2 or 5 times a power of ten, for four to ten ticks.
double round_step(double range) {
  const double unit = std::pow(10, std::floor(std::log10(range / 4)));
  if (range >= 20 * unit) return 5 * unit;
  return range >= 8 * unit ? 2 * unit : unit;
}

}  // namespace

std::string rate_plot(std::span<const double> rates, std::span<const double> losses) {
  const auto [least_rate, most_rate] = std::ranges::minmax(rates);
  const Axis across(std::log10(least_rate), std::log10(most_rate), 1, kLeft, kRight);
  // A loss that has taken off would flatten all the others.
  const double lowest = std::ranges::min(losses);
  const double highest = std::min(std::ranges::max(losses), 2 * losses.front());
  const Axis up(lowest, highest, round_step(std::max({highest - lowest, highest / 100, 1e-4})), kBottom,
                kTop);

  Sheet sheet;
  for (int i = 0; i <= across.ticks; ++i) {
    const int x = across.pixel(across.tick(i));
    sheet.line(x, kTop, x, kBottom, 1, kGrid);
    sheet.text(x, kBottom + 20, fmt::format("1e{:.0f}", across.tick(i)));
  }
  for (int i = 0; i <= up.ticks; ++i) {
    const int y = up.pixel(up.tick(i));
    sheet.line(kLeft, y, kRight, y, 1, kGrid);
    sheet.text(kLeft / 2, y, fmt::format("{:.5g}", up.tick(i)));
  }
  sheet.line(kLeft, kTop, kLeft, kBottom, 1, kInk);
  sheet.line(kLeft, kBottom, kRight, kBottom, 1, kInk);
  sheet.text(kLeft / 2, kTop - 30, "loss");
  sheet.text((kLeft + kRight) / 2, kBottom + 52, "learning rate");
  for (size_t i = 0; i < rates.size(); ++i) {
    const size_t before = i == 0 ? 0 : i - 1;
    sheet.line(across.pixel(std::log10(rates[before])), up.pixel(losses[before]),
               across.pixel(std::log10(rates[i])), up.pixel(losses[i]), 2, kCurve);
  }
  return sheet.png();
}

}  // namespace gradus
