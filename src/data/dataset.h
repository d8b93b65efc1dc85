#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/messages.h"
#include "base/shape.h"
#include "formats/images/samples.h"

namespace gradus {

/// Pixels in row, column, channel order. A source gives them from 0 to 1.
struct Image {
  /// Keeps its memory, so an Image that is used again allocates nothing.
  void resize(int64_t new_height, int64_t new_width, int64_t new_channels) {
    height = new_height;
    width = new_width;
    channels = new_channels;
    pixels.resize(height * width * channels);
  }
  float* at(int64_t row, int64_t column) { return pixels.data() + (row * width + column) * channels; }

  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  std::vector<float> pixels;
};

inline constexpr auto kFromByte = [](uint8_t byte) { return static_cast<float>(byte) / 255; };

inline constexpr int64_t kMaxPictureBytes = int64_t{1} << 30;

class DecodeBudget;

/// Identifies an image file by its name's hash and its size, independently of the data set's location.
struct PictureIdentity {
  uint64_t name_key;
  int64_t bytes;
};

/// From a file's inode, size and times. The key is 0 if there is no such file.
struct FileStamp {
  uint64_t key = 0;
  bool is_recent = false;  ///< Whether the file could change again within the same tick of its clock.
};

struct Split {
  int64_t size() const { return std::ssize(labels); }
  bool is_multi_label() const { return !label_sets.empty(); }
  /// Its class, or its labels in ascending order.
  std::span<const int32_t> labels_of(int64_t index) const {
    return is_multi_label() ? std::span(label_sets[index]) : std::span(&labels[index], 1);
  }
  /// For messages: the example's path, or else its index.
  std::string name_of(int64_t index) const;

  std::string origin;  ///< Where its labels come from, for errors.
  /// Each example's class. With `label_sets` it is a hash of those, which serves only for comparing.
  std::vector<int32_t> labels;
  /// For task multi_label: each example's labels. set_label_sets fills it.
  std::vector<std::vector<int32_t>> label_sets;
  /// From data.group_column: a hash of each example's group. Else it is empty.
  std::vector<uint64_t> groups;
  /// Several threads call it at once.
  std::function<void(int64_t index, Image& image)> load;
  /// In place of `load`, for a source of picture files: fills in a file's bytes, or throws an Error.
  std::function<void(int64_t index, std::string& bytes)> read;
  /// With `read`: where the picture lies, for the user.
  std::function<std::string(int64_t index)> place;
  /// With `read`.
  std::function<PictureIdentity(int64_t index)> identify;
  /// With `read`, where the source can: has the system fetch a file's bytes in the background.
  std::function<void(int64_t index)> read_ahead;
  /// With `read`: whether the pictures get one channel, in place of three.
  bool is_grey = false;
  /// With `read`: what becomes black and white in pictures of more than 8 bits.
  std::optional<PixelRange> pixel_range;
  /// With `read`: the memory that decoding may take. Null for no limit.
  std::shared_ptr<DecodeBudget> budget;

  /// A hash of the example's content as it is now, or 0 if that cannot be read.
  std::function<uint64_t(int64_t index)> digest;
  /// Where `digest` reads a whole file: a hash that changes whenever the file does, and needs no reading.
  std::function<FileStamp(int64_t index)> stamp;
  /// What `digest` gave at the start. Empty unless read_digests has filled it.
  std::vector<uint64_t> digests;
};

struct Dataset {
  std::array<Split*, 3> splits() { return {&train, &validation, &architecture}; }
  std::array<const Split*, 3> splits() const { return {&train, &validation, &architecture}; }

  std::string name;
  Shape image;                       ///< [H, W, C]; H and W are 0 for picture files, whose sizes vary.
  std::vector<std::string> classes;  ///< Empty where the source has only numbers.
  Split train;
  Split validation;    ///< May be empty.
  Split architecture;  ///< What trains the architecture in a search; else empty.
  std::vector<std::string> unused_splits;
  bool has_deep_pictures = false;  ///< Whether some have more than 8 bits.
  bool has_photo_arrays = false;   ///< Whether its arrays are known to hold photos.
  std::string pixels_digest;       ///< For the fingerprint, where pixels change more easily than files do.
  std::string default_transforms = "[]";  ///< JSON: what is usually applied to it in training.
  std::vector<std::string> notes;         ///< What the user should know of it.
  std::vector<Warning> warnings;          ///< What may be a mistake in it.
};

/// The chosen examples, in that order.
Split subset(const Split& whole, std::vector<int64_t> chosen);

/// The number of classes that the labels of a source without class names imply.
int64_t implied_class_count(const Dataset& dataset);
/// Throws if a label is not below the number of classes.
void check_labels(const Dataset& dataset, int64_t classes);

/// A digest of the classes, sizes, labels and file names, which does not depend on where the data lies.
std::string fingerprint(const Dataset& dataset);

}  // namespace gradus
