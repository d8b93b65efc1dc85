// PGM and PPM: "P" and a digit, then the width, the height and the greatest value as text, then the samples.
// P2 and P3 have those as text too, and P5 and P6 as one byte or as two, the high one first.

#include <charconv>
#include <vector>

#include "formats/images/decoders.h"

namespace gradus {
namespace {

class Netpbm {
 public:
  explicit Netpbm(std::string_view bytes)
      : is_text(bytes[1] <= '3'),
        channels(bytes[1] == '3' || bytes[1] == '6' ? 3 : 1),
        rest_(bytes.substr(2)) {
    width = take_number();
    height = take_number();
    greatest = take_number();
    check_picture_size(height, width);
    if (greatest < 1 || greatest > 65535) throw Undecodable("its greatest value is not from 1 to 65,535");
    // One space ends the header. Windows may have made two of it.
    const int64_t least_bytes = height * width * channels * (is_text || greatest < 256 ? 1 : 2);
    if (std::ssize(rest_) <= least_bytes) throw Undecodable("it is cut short");
    rest_.remove_prefix(rest_.starts_with("\r\n") && std::ssize(rest_) == least_bytes + 2 ? 2 : 1);
  }

  float take_sample() {
    if (is_text) return static_cast<float>(take_number());
    uint32_t value = 0;
    for (int byte = greatest < 256 ? 1 : 2; byte > 0; --byte, rest_.remove_prefix(1))
      value = value << 8 | static_cast<uint8_t>(rest_[0]);
    return static_cast<float>(value);
  }

  const bool is_text;
  const int64_t channels;
  int64_t width = 0, height = 0, greatest = 0;

 private:
  int64_t take_number() {
    const auto skip_to = [&](size_t place) { rest_.remove_prefix(std::min(place, rest_.size())); };
    while (true) {
      skip_to(rest_.find_first_not_of(" \t\r\n\v\f"));
      if (!rest_.starts_with('#')) break;
      skip_to(rest_.find_first_of("\r\n"));
    }
    uint32_t number = 0;
    const auto [end, failure] = std::from_chars(rest_.begin(), rest_.end(), number);
    if (failure != std::errc()) throw Undecodable(rest_.empty() ? "it is cut short" : "a number is damaged");
    skip_to(end - rest_.begin());
    return number;
  }

  std::string_view rest_;
};

}  // namespace

PictureHeader read_netpbm_header(std::string_view bytes) {
  const Netpbm file(bytes);
  return {.height = file.height,
          .width = file.width,
          .scratch_bytes = file.width * int64_t{sizeof(DeepPixel)},
          .samples = SampleType{.full_range = {0, static_cast<double>(file.greatest)},
                                .is_deep = file.greatest > 255}};
}

void read_netpbm_samples(std::string_view bytes, const SampleSink& sink) {
  Netpbm file(bytes);
  std::vector<DeepPixel> samples(file.width);
  for (int64_t row = 0; row < file.height; ++row) {
    for (DeepPixel& sample : samples) {
      sample.colour.fill(file.take_sample());
      for (int64_t channel = 1; channel < file.channels; ++channel)
        sample.colour[channel] = file.take_sample();
    }
    sink(row, 0, samples);
  }
}

}  // namespace gradus
