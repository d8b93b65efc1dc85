#pragma once

#include "data/decode_budget.h"
#include "data/resample.h"
#include "formats/images/picture_file.h"

namespace gradus {

/// An image on its way through the transforms. Crops and a resize are only noted until its pixels are wanted,
/// so that a file is decoded at no more than the region and scale that are left. It keeps its memory from one
/// image to the next.
class Canvas {
 public:
  explicit Canvas(PictureCache* cache = nullptr) : file_(cache) {}

  /// Preallocates for in-memory images up to this [H, W, C].
  void reserve(const Shape& largest);
  /// Starts on an example. For a bad file, this or a later call throws an Error that names it.
  void open(const Split& split, int64_t index);

  /// Ends the example. If it took more than a thread's allowance, its memory goes back to the others.
  void close();

  int64_t height() const { return rows_.count; }
  int64_t width() const { return columns_.count; }
  /// What the region has outside the image is zeros.
  void crop(const Region& region);
  void resize(int64_t height, int64_t width, Filter filter);
  void transpose();

  /// The pixels, to read or to change at the same size.
  Image& image();
  /// For an operation that needs a second image.
  Image& spare() { return spare_; }

  /// Changes with each epoch, from a start that is random for each example. The loader sets it.
  bool alternation = false;

 private:
  bool is_resized() const { return rows_.is_resized() || columns_.is_resized() || filter_.blurs(); }
  int64_t decoding_bytes(const Region& region, double shrink) const;
  void view_whole(int64_t height, int64_t width);

  std::shared_ptr<DecodeBudget> budget_;
  DecodeBudget::Turn turn_;  // Declared first, so that it is given up only after the memory.
  std::string bytes_;
  PictureFile file_;
  bool is_in_file_ = false;
  bool is_grey_ = false;
  Stretch rows_, columns_;
  Filter filter_;
  Resampler resampler_;
  Image image_, spare_;
};

/// Closes a canvas when it goes out of scope.
class CanvasCloser {
 public:
  explicit CanvasCloser(Canvas& canvas) : canvas_(canvas) {}
  CanvasCloser(const CanvasCloser&) = delete;
  CanvasCloser& operator=(const CanvasCloser&) = delete;
  ~CanvasCloser() { canvas_.close(); }

 private:
  Canvas& canvas_;
};

}  // namespace gradus
