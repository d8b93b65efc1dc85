#pragma once

#include <string>

#include "formats/images/formats.h"
#include "formats/images/picture_cache.h"

namespace gradus {

/// A picture file, whose format is detected by its content, with EXIF orientation applied and alpha
/// composited on white. Of several frames it is the first. It keeps its memory from one file to the next.
class PictureFile {
 public:
  /// A cache speeds up decoding and does not change the pixels.
  explicit PictureFile(PictureCache* cache = nullptr) : cache_(cache) {}

  /// Reads the header. The bytes must stay until `decode` is done. Either call may throw an Error that names
  /// `place`. Samples of more than 8 bits are scaled by `range`, or else by their type's full range.
  void open(std::string_view bytes, std::string place, const std::optional<PixelRange>& range = {});
  const std::string& place() const { return place_; }
  int64_t height() const { return is_transposed() ? header_.width : header_.height; }
  int64_t width() const { return is_transposed() ? header_.height : header_.width; }

  /// Set for a file whose numbers `read_samples` can give. Only after `decode` does it count a band
  /// that is wrongly tagged as alpha.
  const std::optional<SampleType>& sample_type() const { return header_.samples; }
  void read_samples(const SampleSink& sink) const;

  /// The memory that the same call of `decode` would take.
  int64_t working_bytes(const Region& region, double max_downscale) const;
  void free_pixels();

  /// Once for each `open`: makes `pixels` cover at least the region, downscaled by at most `max_downscale`.
  Coverage decode(const Region& region, double max_downscale);
  const Picture& pixels() const { return header_.orientation == 1 ? stored_ : turned_; }

 private:
  bool is_decoded_in_parts() const { return format_->decode == nullptr && !header_.samples; }
  bool is_transposed() const { return header_.orientation >= 5; }
  /// The file may have been replaced since it was cached, by another of as many bytes.
  bool has_size_of(const PictureHeader& other) const {
    return other.height == header_.height && other.width == header_.width;
  }
  void decode_whole();
  void decode_part(const PicturePart& part);
  Region as_stored(Region upright) const;
  Coverage turn(const Coverage& stored);

  PictureCache* cache_;
  std::string_view bytes_;
  std::string place_;
  std::optional<PixelRange> range_;
  const PictureFormat* format_ = nullptr;
  PictureHeader header_;
  Picture stored_, turned_;
};

}  // namespace gradus
