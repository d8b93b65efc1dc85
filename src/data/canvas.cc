#include "data/canvas.h"

#include <algorithm>

#include "data/image_ops.h"

namespace gradus {
namespace {

/// A decoder's shrinking is coarser than the filter's, which is therefore left at least this factor.
constexpr double kLeftToFilter = 2;

/// From RGB to one channel, with the weights of ITU-R BT.601.
void keep_brightness(Image& image) {
  for (int64_t i = 0; i < image.height * image.width; ++i) {
    const float* pixel = image.pixels.data() + 3 * i;
    image.pixels[i] = 0.299F * pixel[0] + 0.587F * pixel[1] + 0.114F * pixel[2];
  }
  image.resize(image.height, image.width, 1);
}

}  // namespace

void Canvas::reserve(const Shape& largest) {
  for (Image* image : {&image_, &spare_}) image->pixels.reserve(element_count(largest));
  resampler_.reserve(std::max(largest[0], largest[1]));
}

void Canvas::open(const Split& split, int64_t index) {
  close();
  is_in_file_ = static_cast<bool>(split.read);
  is_grey_ = split.is_grey;
  if (is_in_file_) {
    if (budget_ != split.budget) budget_ = split.budget;
    std::string place = split.place(index);
    if (budget_) budget_->claim(std::min(split.identify(index).bytes, kMaxPictureBytes), place, turn_);
    split.read(index, bytes_);
    file_.open(bytes_, std::move(place), split.pixel_range);
    view_whole(file_.height(), file_.width());
  } else {
    split.load(index, image_);
    view_whole(image_.height, image_.width);
  }
}

void Canvas::close() {
  if (!turn_) return;
  std::string().swap(bytes_);
  file_.free_pixels();
  resampler_ = {};
  image_ = {};
  spare_ = {};
  turn_ = {};
}

void Canvas::crop(const Region& region) {
  if (region.top < 0 || region.left < 0 || region.bottom() > height() || region.right() > width()) {
    take_window(image(), region, spare_);
    return view_whole(region.height, region.width);
  }
  const auto narrow = [after_resize = is_resized()](Stretch& axis, int64_t offset, int64_t count) {
    (after_resize ? axis.first : axis.start) += offset;
    axis.count = count;
    if (!after_resize) axis.length = axis.resized = count;
  };
  narrow(rows_, region.top, region.height);
  narrow(columns_, region.left, region.width);
}

void Canvas::resize(int64_t height, int64_t width, Filter filter) {
  if (height == this->height() && width == this->width() && !filter.blurs()) return;
  if (is_resized()) image();
  rows_.resized = rows_.count = height;
  columns_.resized = columns_.count = width;
  filter_ = filter;
}

void Canvas::transpose() {
  gradus::transpose(image(), spare_);
  view_whole(image_.height, image_.width);
}

Image& Canvas::image() {
  const auto [top, rows] = rows_.reach(filter_);
  const auto [left, columns] = columns_.reach(filter_);
  if (is_in_file_) {
    const double shrink = filter_.widens() ? std::min(rows_.scale(), columns_.scale()) / kLeftToFilter : 1;
    const Region region{top, left, rows, columns};
    if (budget_) budget_->claim(decoding_bytes(region, shrink), file_.place(), turn_);
    const Coverage coverage = file_.decode(region, shrink);
    resampler_.resample(file_.pixels(), coverage, rows_, columns_, filter_, image_);
    if (is_grey_) keep_brightness(image_);
  } else if (is_resized()) {
    resampler_.resample(image_, rows_, columns_, filter_, spare_);
  } else if (rows != image_.height || columns != image_.width) {
    take_window(image_, {top, left, rows, columns}, spare_);
  }
  is_in_file_ = false;
  view_whole(image_.height, image_.width);
  return image_;
}

int64_t Canvas::decoding_bytes(const Region& region, double shrink) const {
  constexpr int64_t kImageBytes =
      int64_t{2} * 3 * sizeof(float);  // For a pixel of the image and of its spare.
  return std::ssize(bytes_) + file_.working_bytes(region, shrink) + kImageBytes * height() * width() +
         (is_resized() ? Resampler::working_bytes(region, height(), width()) : 0);
}

void Canvas::view_whole(int64_t height, int64_t width) {
  rows_ = Stretch(height);
  columns_ = Stretch(width);
  filter_ = {};
}

}  // namespace gradus
