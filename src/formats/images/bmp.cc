#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "formats/images/decoders.h"

namespace gradus {
namespace {

enum Compression : uint8_t { plain = 0, runs_of_8 = 1, runs_of_4 = 2, masked = 3, masked_with_alpha = 6 };

/// A little-endian number.
uint32_t number(std::string_view bytes, int64_t at, int64_t size) {
  if (at + size > std::ssize(bytes)) throw Undecodable("it is cut short");
  uint32_t value = 0;
  for (int64_t i = size - 1; i >= 0; --i) value = value << 8 | static_cast<uint8_t>(bytes[at + i]);
  return value;
}

struct Bitmap {
  explicit Bitmap(std::string_view file);

  Pixel* row(const Picture& picture, int64_t stored) const {
    return picture.row(is_top_down ? stored : height - 1 - stored);
  }
  /// The colour of a pixel of the row that starts at a byte of `data`.
  Pixel color(int64_t start, int64_t column) const;

  int64_t height = 0;
  int64_t width = 0;
  int64_t bits = 0;
  bool is_top_down = false;
  uint32_t compression = plain;
  std::array<uint32_t, 4> masks{};
  std::array<Pixel, 256> palette{};
  std::string_view data;
};

Bitmap::Bitmap(std::string_view file) {
  const int64_t header_size = number(file, 14, 4);
  const bool is_os2 = header_size == 12;
  if (!is_os2 && (header_size < 40 || header_size > 124))
    throw Undecodable("its header is of an unknown kind");
  const auto signed_at = [&](int64_t at) -> int64_t { return static_cast<int32_t>(number(file, at, 4)); };
  width = is_os2 ? number(file, 18, 2) : signed_at(18);
  height = is_os2 ? number(file, 20, 2) : signed_at(22);
  is_top_down = height < 0;
  height = std::abs(height);
  check_picture_size(height, width);

  bits = number(file, is_os2 ? 24 : 28, 2);
  if (!is_os2) compression = number(file, 30, 4);
  const bool has_masks =
      (compression == masked || compression == masked_with_alpha) && (bits == 16 || bits == 32);
  const bool has_runs = (compression == runs_of_8 && bits == 8) || (compression == runs_of_4 && bits == 4);
  const bool is_plain =
      compression == plain && (bits == 24 || (bits <= 32 && std::has_single_bit<uint64_t>(bits)));
  if (!has_masks && !has_runs && !is_plain)
    throw Undecodable("its depth or compression is of an unknown kind");

  masks = bits == 16 ? std::array{0x7C00U, 0x3E0U, 0x1FU, 0U} : std::array{0xFF0000U, 0xFF00U, 0xFFU, 0U};
  for (int64_t c = 0; has_masks && c < (header_size >= 56 || compression == masked_with_alpha ? 4 : 3); ++c)
    masks[c] = number(file, 54 + 4 * c, 4);

  const int64_t palette_start = 14 + header_size;
  const int64_t data_start = number(file, 10, 4);
  if (data_start > std::ssize(file)) throw Undecodable("it is cut short");
  const int64_t entry = is_os2 ? 3 : 4;
  const int64_t colors = std::min<int64_t>(256, (data_start - palette_start) / entry);
  if (data_start < palette_start || (bits <= 8 && colors < 1)) throw Undecodable("its header is damaged");
  palette.fill(pixel_of(0, 0, 0));
  for (int64_t i = 0; i < colors; ++i) {
    const uint32_t bgr = number(file, palette_start + i * entry, 3);
    palette[i] = pixel_of(channel_of(bgr, 2), channel_of(bgr, 1), channel_of(bgr, 0));
  }
  data = file.substr(data_start);
}

Pixel Bitmap::color(int64_t start, int64_t column) const {
  const int64_t bit = column * bits;
  const uint32_t value = number(data, start + bit / 8, (bits + 7) / 8);
  if (bits <= 8) return palette[value >> (8 - bits - bit % 8) & ((1U << bits) - 1)];
  if (bits == 24) return pixel_of(channel_of(value, 2), channel_of(value, 1), channel_of(value, 0));
  const auto part = [&](uint32_t mask, uint32_t otherwise) {
    return mask == 0 ? otherwise : static_cast<uint32_t>(uint64_t{value & mask} * 255 / mask);
  };
  return pixel_of(part(masks[0], 0), part(masks[1], 0), part(masks[2], 0), part(masks[3], 255));
}

void decode_rows(const Bitmap& bitmap, Picture& picture) {
  const int64_t stride = (bitmap.width * bitmap.bits + 31) / 32 * 4;
  for (int64_t row = 0; row < bitmap.height; ++row) {
    for (int64_t column = 0; column < bitmap.width; ++column)
      bitmap.row(picture, row)[column] = bitmap.color(row * stride, column);
  }
  // Some programs declare an alpha channel and leave it at zero.
  if (std::ranges::any_of(picture.pixels(), [](Pixel pixel) { return channel_of(pixel, 3) != 0; }))
    lay_over_white(picture.pixels());
}

/// Pairs of a count and a byte to repeat. After a count of 0 comes a command, or a count of literal pixels.
void decode_runs(const Bitmap& bitmap, Picture& picture) {
  enum Command : uint8_t { end_of_row, end_of_picture, jump };
  std::ranges::fill(picture.pixels(), bitmap.palette[0]);
  int64_t at = 0;
  int64_t row = 0;
  int64_t column = 0;
  const auto next = [&]() -> int64_t { return number(bitmap.data, at++, 1); };
  const auto put = [&](Pixel pixel) {
    if (column < bitmap.width) bitmap.row(picture, row)[column++] = pixel;
  };
  while (row < bitmap.height && (row < bitmap.height - 1 || column < bitmap.width)) {
    const int64_t repeats = next();
    const int64_t command = next();
    if (repeats > 0) {
      for (int64_t i = 0; i < repeats; ++i) put(bitmap.color(at - 1, i % (8 / bitmap.bits)));
    } else if (command == end_of_picture) {
      return;
    } else if (command == end_of_row) {
      ++row;
      column = 0;
    } else if (command == jump) {
      column += next();
      row += next();
    } else {
      for (int64_t i = 0; i < command; ++i) put(bitmap.color(at, i));
      at += (command * bitmap.bits + 15) / 16 * 2;
    }
  }
}

}  // namespace

PictureHeader read_bmp_header(std::string_view bytes) {
  const Bitmap bitmap(bytes);
  return {bitmap.height, bitmap.width};
}

void decode_bmp(std::string_view bytes, Picture& picture) {
  const Bitmap bitmap(bytes);
  picture.resize(bitmap.height, bitmap.width);
  const bool has_runs = bitmap.compression == runs_of_8 || bitmap.compression == runs_of_4;
  (has_runs ? decode_runs : decode_rows)(bitmap, picture);
}

}  // namespace gradus
