#include "formats/images/picture_file.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/shape.h"
#include "base/text.h"

namespace gradus {
namespace {

Error damaged(const std::string& place, const PictureFormat& format, const Undecodable& cause) {
  return error(place, "cannot be read as {}: {}", format.name, cause.what())
      .fix("remove it, or replace it by a sound copy");
}

/// Some formats let a few bytes claim a canvas of any size, and leave it blank.
void check_plausible(const PictureHeader& header, int64_t file_bytes) {
  constexpr int64_t kAlwaysPlausible = 1 << 24;
  constexpr int64_t kMaxPixelsPerByte = 100'000;  // A blank PNG has up to about 8,000.
  if (header.height * header.width <= std::max(kAlwaysPlausible, kMaxPixelsPerByte * file_bytes)) return;
  throw Undecodable(fmt::format("it claims {} x {} pixels in only {} bytes", with_commas(header.height),
                                with_commas(header.width), with_commas(file_bytes)));
}

// An upright picture is the stored one, mirrored along these of its axes and then, from 5 on, transposed.
bool reverses_rows(int orientation) { return std::ranges::count(std::array{3, 4, 6, 7}, orientation) > 0; }
bool reverses_columns(int orientation) { return std::ranges::count(std::array{2, 3, 7, 8}, orientation) > 0; }

Region transposed(const Region& region) { return {region.left, region.top, region.width, region.height}; }

Region mirrored(Region region, const PictureHeader& header) {
  if (reverses_rows(header.orientation)) region.top = header.height - region.bottom();
  if (reverses_columns(header.orientation)) region.left = header.width - region.right();
  return region;
}

}  // namespace

void PictureFile::open(std::string_view bytes, std::string place, const std::optional<PixelRange>& range) {
  bytes_ = bytes;
  range_ = range;
  place_ = std::move(place);
  format_ = picture_format_of(bytes);
  if (format_ == nullptr)
    throw Error(place_, why_no_picture(bytes))
        .fix("remove it, or replace it by one of " + picture_format_names());
  try {
    header_ = format_->read_header(bytes);
    check_plausible(header_, std::ssize(bytes));
  } catch (const Undecodable& cause) {
    throw damaged(place_, *format_, cause);
  }
}

int64_t PictureFile::working_bytes(const Region& region, double max_downscale) const {
  const Region decoded = is_decoded_in_parts() ? jpeg_part(header_, as_stored(region), max_downscale).region
                                               : Region{0, 0, header_.height, header_.width};
  const int64_t copies = header_.orientation == 1 ? 1 : 2;
  return header_.scratch_bytes + copies * decoded.height * decoded.width * int64_t{sizeof(Pixel)};
}

void PictureFile::free_pixels() {
  stored_ = Picture();
  turned_ = Picture();
}

Coverage PictureFile::decode(const Region& region, double max_downscale) {
  Coverage coverage;
  try {
    if (is_decoded_in_parts()) {
      const PicturePart part = jpeg_part(header_, as_stored(region), max_downscale);
      decode_part(part);
      coverage = {part.region.top * part.shrink, part.region.left * part.shrink, part.shrink};
    } else {
      decode_whole();
    }
  } catch (const Undecodable& cause) {
    throw damaged(place_, *format_, cause);
  }
  return header_.orientation == 1 ? coverage : turn(coverage);
}

void PictureFile::read_samples(const SampleSink& sink) const {
  try {
    format_->read_samples(bytes_, sink);
  } catch (const Undecodable& cause) {
    throw damaged(place_, *format_, cause);
  }
}

void PictureFile::decode_whole() {
  const PictureCache::Key key{place_, std::ssize(bytes_)};
  const PictureCache::Entry* kept = cache_ == nullptr ? nullptr : cache_->find(key);
  if (kept != nullptr && has_size_of(kept->header))
    return stored_.copy_from(kept->picture, kept->picture.whole());
  if (std::optional<SampleType>& type = header_.samples) {
    const PixelRange range = type->is_deep ? range_.value_or(type->full_range) : type->full_range;
    stored_.resize(header_.height, header_.width);
    read_samples([&](int64_t row, int64_t column, std::span<const DeepPixel> samples) {
      to_pixels(samples, range, type->is_inverted, stored_.row(row) + column);
    });
    if (type->has_doubtful_alpha && is_alpha_a_band(stored_.pixels())) {
      ++type->dropped_bands;
      for (Pixel& pixel : stored_.pixels()) pixel |= pixel_of(0, 0, 0);
    }
    lay_over_white(stored_.pixels());
  } else {
    format_->decode(bytes_, stored_);
  }
  if (cache_ != nullptr) cache_->offer(key, header_, stored_);
}

void PictureFile::decode_part(const PicturePart& part) {
  if (cache_ == nullptr) return decode_jpeg(bytes_, part, stored_);
  const PictureCache::Key key{place_, std::ssize(bytes_), part.shrink};
  const Region whole{0, 0, ceil_div(header_.height, part.shrink), ceil_div(header_.width, part.shrink)};
  if (cache_->find(key) == nullptr && cache_->wants(key, whole.height * whole.width)) {
    try {
      decode_jpeg(bytes_, {whole, part.shrink}, stored_);
      cache_->offer(key, header_, stored_);
    } catch (const Undecodable&) {  // The corruption may be below the wanted region, which would decode
                                    // without a cache too.
      return decode_jpeg(bytes_, part, stored_);
    }
  }
  const PictureCache::Entry* kept = cache_->find(key);
  if (kept == nullptr || !has_size_of(kept->header)) return decode_jpeg(bytes_, part, stored_);
  stored_.copy_from(kept->picture, part.region);
}

Region PictureFile::as_stored(Region upright) const {
  return mirrored(is_transposed() ? transposed(upright) : upright, header_);
}

Coverage PictureFile::turn(const Coverage& stored) {
  const int64_t height = stored_.height();
  const int64_t width = stored_.width();
  int64_t down = reverses_rows(header_.orientation) ? -width : width;
  int64_t across = reverses_columns(header_.orientation) ? -1 : 1;
  const Pixel* corner = stored_.row(down < 0 ? height - 1 : 0) + (across < 0 ? width - 1 : 0);
  Region covered =
      mirrored({stored.top, stored.left, height * stored.shrink, width * stored.shrink}, header_);
  if (is_transposed()) {
    std::swap(down, across);
    covered = transposed(covered);
  }
  turned_.resize(covered.height / stored.shrink, covered.width / stored.shrink);
  for (int64_t row = 0; row < turned_.height(); ++row) {
    for (int64_t column = 0; column < turned_.width(); ++column)
      turned_.row(row)[column] = corner[row * down + column * across];
  }
  return {covered.top, covered.left, stored.shrink};
}

}  // namespace gradus
