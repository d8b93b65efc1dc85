#pragma once

#include <tiffio.h>

#include <optional>

#include "formats/images/decoders.h"

namespace gradus {

/// Which samples of a TIFF file's pixels are shown. It serves the files that libtiff cannot turn into 8-bit
/// RGBA without loss or guessing: those with deep, signed or floating-point samples, or with further bands.
class TiffBands {
 public:
  /// Nothing for any other file.
  static std::optional<TiffBands> of(TIFF* tiff);

  SampleType type() const;
  /// What `read` takes.
  int64_t scratch_bytes() const;
  /// False if libtiff has reported an error.
  bool read(const SampleSink& sink) const;

 private:
  explicit TiffBands(TIFF* tiff);
  /// The sample at an index of a row.
  float number_at(const uint8_t* row, int64_t index) const;
  void finish(DeepPixel& sample) const;

  TIFF* tiff_;
  uint16_t photometric_ = UINT16_MAX, bits_ = 1, format_ = SAMPLEFORMAT_UINT, count_ = 1;
  uint32_t height_ = 0, width_ = 0;
  uint32_t piece_height_ = 0, piece_width_ = 0;  // Of a strip or a tile.
  bool has_planes_ = false;                      // Whether each band lies apart.
  int colours_ = 1;                              // The first one or three bands.
  std::optional<int> alpha_;
  bool is_premultiplied_ = false;
  PixelRange full_range_;
};

}  // namespace gradus
