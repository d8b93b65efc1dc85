#pragma once

#include <array>

#include "data/dataset.h"
#include "formats/images/picture.h"

// Resizing: antialiased as Pillow does it, or plain as TensorFlow does.
namespace gradus {

inline constexpr std::array kKernelNames{"bilinear", "bicubic",  "nearest",  "area",
                                         "gaussian", "lanczos3", "lanczos5", "mitchell"};

struct Filter {
  enum class Kernel : uint8_t { bilinear, bicubic, nearest, area, gaussian, lanczos3, lanczos5, mitchell };

  /// Whether it changes an image that keeps its size.
  bool blurs() const { return kernel == Kernel::gaussian || kernel == Kernel::mitchell; }
  /// Whether the kernel grows by the factor that the image shrinks by.
  bool widens() const { return antialias && kernel != Kernel::nearest && kernel != Kernel::area; }

  Kernel kernel = Kernel::bilinear;
  bool antialias = true;
};

/// Along one axis: `length` pixels from `start` on are stretched to `resized`, of which `count` from `first`
/// on are wanted.
struct Stretch {
  Stretch() = default;
  explicit Stretch(int64_t side) : length(side), resized(side), count(side) {}

  bool is_resized() const { return resized != length; }
  double scale() const { return static_cast<double>(length) / static_cast<double>(resized); }
  /// The first source pixel that the filter may reach, and how many.
  std::pair<int64_t, int64_t> reach(Filter filter) const;

  int64_t start = 0;
  int64_t length = 0;
  int64_t resized = 0;
  int64_t first = 0;
  int64_t count = 0;
};

/// It keeps its memory from one image to the next.
class Resampler {
 public:
  /// Then it allocates nothing for an Image with no longer side than this.
  void reserve(int64_t side);
  /// About the memory that it takes to bring a region of a Picture to this size.
  static int64_t working_bytes(const Region& region, int64_t height, int64_t width);

  /// With a filter that widens, it rounds and clips to 8 bits after each pass, with Pillow's very arithmetic.
  void resample(const Picture& picture, const Coverage& coverage, const Stretch& rows, const Stretch& columns,
                Filter filter, Image& result);
  /// Neither rounds nor clips.
  void resample(Image& image, const Stretch& rows, const Stretch& columns, Filter filter, Image& spare);

  /// Output i is the sum over j < counts[i] of weights[i * stride + j] * input[firsts[i] + j].
  struct Taps {
    /// For `size` inputs, of which each covers `shrink` source pixels, from `origin` on.
    void fill(const Stretch& axis, Filter filter, int64_t origin, int64_t shrink, int64_t size);
    int64_t size() const { return std::ssize(firsts); }
    int64_t begin() const { return firsts.front(); }
    int64_t end() const { return firsts.back() + counts.back(); }

    std::vector<int64_t> firsts, counts;
    std::vector<double> weights;
    int64_t stride = 0;
  };

 private:
  /// Down first, and into floats.
  void resample_exactly(const Picture& picture, Image& result);

  Taps down_, across_;
  std::vector<float> line_;
  std::vector<int32_t> fixed_weights_, lanes_;
  Picture halfway_, finished_;
};

}  // namespace gradus
