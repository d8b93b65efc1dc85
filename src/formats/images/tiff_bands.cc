#include "formats/images/tiff_bands.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <vector>

namespace gradus {
namespace {

template <class T>
float stored_at(const uint8_t* row, int64_t index) {
  T number;
  std::memcpy(&number, row + index * sizeof(T), sizeof(T));
  return static_cast<float>(number);
}

}  // namespace

TiffBands::TiffBands(TIFF* tiff) : tiff_(tiff) {
  TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &photometric_);
  TIFFGetField(tiff, TIFFTAG_BITSPERSAMPLE, &bits_);
  TIFFGetField(tiff, TIFFTAG_SAMPLEFORMAT, &format_);
  TIFFGetField(tiff, TIFFTAG_SAMPLESPERPIXEL, &count_);
  TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &height_);
  TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &width_);
  if (format_ == SAMPLEFORMAT_VOID) format_ = SAMPLEFORMAT_UINT;
  uint16_t arrangement = PLANARCONFIG_CONTIG;
  TIFFGetField(tiff, TIFFTAG_PLANARCONFIG, &arrangement);
  has_planes_ = arrangement == PLANARCONFIG_SEPARATE;
  if (TIFFIsTiled(tiff) != 0) {
    TIFFGetField(tiff, TIFFTAG_TILELENGTH, &piece_height_);
    TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &piece_width_);
  } else {
    TIFFGetFieldDefaulted(tiff, TIFFTAG_ROWSPERSTRIP, &piece_height_);
    piece_height_ = std::min(piece_height_, height_);
    piece_width_ = width_;
  }

  uint16_t extras = 0;
  const uint16_t* kinds = nullptr;
  TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
  for (uint16_t extra = 0; extra < extras && !alpha_; ++extra) {
    if (kinds[extra] != EXTRASAMPLE_ASSOCALPHA && kinds[extra] != EXTRASAMPLE_UNASSALPHA) continue;
    alpha_ = count_ - extras + extra;
    is_premultiplied_ = kinds[extra] == EXTRASAMPLE_ASSOCALPHA;
  }
  // Satellites' and microscopes' bands are stored as one of grey and the others as extras.
  colours_ = alpha_.value_or(count_) >= 3 ? 3 : 1;
  const double levels = std::exp2(bits_);
  if (format_ == SAMPLEFORMAT_UINT) full_range_ = {0, levels - 1};
  if (format_ == SAMPLEFORMAT_INT) full_range_ = {-levels / 2, levels / 2 - 1};
}

std::optional<TiffBands> TiffBands::of(TIFF* tiff) {
  const TiffBands bands(tiff);
  const int bits = bands.bits_;
  const bool is_unsigned = bands.format_ == SAMPLEFORMAT_UINT;
  if (bands.photometric_ > PHOTOMETRIC_RGB && is_unsigned) return std::nullopt;
  const bool has_usual_bands = bands.colours_ == (bands.photometric_ == PHOTOMETRIC_RGB ? 3 : 1);
  if (is_unsigned && bits <= 8 && has_usual_bands && bands.type().dropped_bands == 0 &&
      !bands.type().has_doubtful_alpha)
    return std::nullopt;

  const bool is_known = (is_unsigned && (bits <= 16 || bits == 32)) ||
                        (bands.format_ == SAMPLEFORMAT_INT && (bits == 8 || bits == 16 || bits == 32)) ||
                        (bands.format_ == SAMPLEFORMAT_IEEEFP && (bits == 16 || bits == 32 || bits == 64));
  if (!is_known || bands.photometric_ > PHOTOMETRIC_RGB)
    throw Undecodable(fmt::format("gradus does not read its kind of {}-bit samples", bits));
  check_picture_size(bands.piece_height_, bands.piece_width_);
  return bands;
}

SampleType TiffBands::type() const {
  return {.full_range = full_range_,
          .is_deep = bits_ > 8,
          .is_unsigned = format_ == SAMPLEFORMAT_UINT,
          .is_inverted = photometric_ == PHOTOMETRIC_MINISWHITE,
          .has_doubtful_alpha = alpha_ && colours_ == 3 && !is_premultiplied_,
          .bands = count_,
          .dropped_bands = count_ - colours_ - (alpha_ ? 1 : 0)};
}

int64_t TiffBands::scratch_bytes() const { return int64_t{piece_width_} * int64_t{sizeof(DeepPixel)}; }

float TiffBands::number_at(const uint8_t* row, int64_t index) const {
  if (format_ == SAMPLEFORMAT_IEEEFP) {
    if (bits_ == 16) return stored_at<_Float16>(row, index);
    return bits_ == 32 ? stored_at<float>(row, index) : stored_at<double>(row, index);
  }
  const bool is_signed = format_ == SAMPLEFORMAT_INT;
  if (bits_ == 8) return is_signed ? stored_at<int8_t>(row, index) : stored_at<uint8_t>(row, index);
  if (bits_ == 16) return is_signed ? stored_at<int16_t>(row, index) : stored_at<uint16_t>(row, index);
  if (bits_ == 32) return is_signed ? stored_at<int32_t>(row, index) : stored_at<uint32_t>(row, index);
  uint32_t number = 0;  // Other widths are packed, the high bit first.
  for (int64_t bit = index * bits_; bit < (index + 1) * bits_; ++bit)
    number = number << 1 | (row[bit / 8] >> (7 - bit % 8) & 1);
  return static_cast<float>(number);
}

void TiffBands::finish(DeepPixel& sample) const {
  if (colours_ == 1) sample.colour[1] = sample.colour[2] = sample.colour[0];
  if (!alpha_) return;
  sample.alpha /= static_cast<float>(full_range_.high);
  if (!is_premultiplied_ || sample.alpha <= 0) return;
  for (float& colour : sample.colour) colour /= sample.alpha;
}

bool TiffBands::read(const SampleSink& sink) const {
  const bool is_tiled = TIFFIsTiled(tiff_) != 0;
  const int64_t row_bytes = is_tiled ? TIFFTileRowSize(tiff_) : TIFFScanlineSize(tiff_);
  if (row_bytes <= 0 || row_bytes > 8 * kMaxPixels / piece_height_)
    throw Undecodable("its strips are too large");
  std::vector<int> shown{0, 1, 2};
  shown.resize(colours_);
  if (alpha_) shown.push_back(*alpha_);
  std::vector<Memory> planes;
  for (size_t i = 0; i < (has_planes_ ? shown.size() : 1); ++i)
    planes.emplace_back(row_bytes * piece_height_);
  std::vector<DeepPixel> samples;

  const auto read_piece = [&](uint32_t top, uint32_t left) {
    const int64_t rows = std::min(piece_height_, height_ - top);
    for (size_t i = 0; i < planes.size(); ++i) {
      void* to = planes[i].data();
      const int64_t size = rows * row_bytes;
      if ((is_tiled ? TIFFReadEncodedTile(tiff_, TIFFComputeTile(tiff_, left, top, 0, shown[i]), to, size)
                    : TIFFReadEncodedStrip(tiff_, TIFFComputeStrip(tiff_, top, shown[i]), to, size)) != size)
        return false;
    }
    samples.resize(std::min(piece_width_, width_ - left));
    for (int64_t row = 0; row < rows; ++row) {
      for (int i = 0; i < std::ssize(shown); ++i) {
        const auto* from =
            reinterpret_cast<const uint8_t*>(planes[has_planes_ ? i : 0].data()) + row * row_bytes;
        for (int64_t x = 0; x < std::ssize(samples); ++x)
          (i < colours_ ? samples[x].colour[i] : samples[x].alpha) =
              number_at(from, has_planes_ ? x : x * count_ + shown[i]);
      }
      for (DeepPixel& sample : samples) finish(sample);
      sink(top + row, left, samples);
    }
    return true;
  };
  for (uint32_t top = 0; top < height_; top += piece_height_) {
    for (uint32_t left = 0; left < width_; left += piece_width_) {
      if (!read_piece(top, left)) return false;
    }
  }
  return true;
}

}  // namespace gradus
