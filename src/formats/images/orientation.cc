#include "formats/images/orientation.h"

#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>

namespace gradus {
namespace {

/// 0 past the end.
size_t number_at(std::string_view bytes, size_t at, size_t size, bool big_endian) {
  size_t value = 0;
  for (size_t i = 0; i < size && at + size <= bytes.size(); ++i)
    value = value << 8 | static_cast<uint8_t>(bytes[at + (big_endian ? i : size - 1 - i)]);
  return value;
}

std::optional<size_t> exif_orientation(std::string_view exif) {
  constexpr size_t kOrientationTag = 0x112;
  constexpr size_t kLongType = 4;
  constexpr size_t kEntrySize = 12;
  while (exif.starts_with("Exif") && exif.size() >= 6) exif.remove_prefix(6);
  const bool big_endian = exif.starts_with("MM");
  if (!big_endian && !exif.starts_with("II")) return std::nullopt;
  const auto number = [&](size_t at, size_t size) { return number_at(exif, at, size, big_endian); };
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * kEntrySize;
    if (number(entry, 2) == kOrientationTag)
      return number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
  }
  return std::nullopt;
}

/// XMP has it as an attribute or as an element.
std::optional<size_t> xmp_orientation(std::string_view xmp) {
  constexpr std::string_view kName = "tiff:Orientation";
  for (size_t at = 0; (at = xmp.find(kName)) != std::string_view::npos;) {
    xmp.remove_prefix(at + kName.size());
    for (const std::string_view opening : {"=\"", ">"}) {
      const char digit = xmp.starts_with(opening) && xmp.size() > opening.size() ? xmp[opening.size()] : ' ';
      if (digit >= '0' && digit <= '9') return digit - '0';
    }
  }
  return std::nullopt;
}

/// Removes the text up to and with the separator, and returns it without.
std::string_view take_field(std::string_view& text, char separator = '\0') {
  const std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), field.size() + 1));
  return field;
}

/// The first mebibyte of a zlib stream.
std::string inflated(std::string_view compressed) {
  std::string text(1 << 20, '\0');
  uLongf size = text.size();
  uncompress(reinterpret_cast<Bytef*>(text.data()), &size, reinterpret_cast<const Bytef*>(compressed.data()),
             compressed.size());
  text.resize(size);
  return text;
}

struct TextChunk {
  /// `rest` is what follows the keyword.
  std::string text() const {
    if (type.empty() || type == "tEXt") return std::string(rest);
    std::string_view content = rest;
    const bool is_compressed = type == "zTXt" || content.starts_with('\1');
    content.remove_prefix(std::min<size_t>(content.size(), type == "zTXt" ? 1 : 2));
    for (int field = 0; type == "iTXt" && field < 2; ++field) take_field(content);  // A language and a title.
    return is_compressed ? inflated(content) : std::string(content);
  }

  std::string_view type, rest;
};

/// Three lines of heading, and then lines of hexadecimal digits.
std::string from_raw_profile(std::string_view profile) {
  for (int line = 0; line < 3; ++line) take_field(profile, '\n');
  std::string digits(profile);
  std::erase(digits, '\n');
  std::string bytes;
  uint8_t byte = 0;
  for (const char* at = digits.data(); at + 2 <= digits.data() + digits.size(); at += 2) {
    if (std::from_chars(at, at + 2, byte, 16).ptr != at + 2) break;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace

int orientation_in(std::string_view exif, std::string_view xmp) {
  std::optional<size_t> value = exif_orientation(exif);
  if (!value) value = xmp_orientation(xmp);
  return value && *value >= 1 && *value <= 8 ? static_cast<int>(*value) : 1;
}

int png_orientation(std::string_view file) {
  TextChunk exif;
  TextChunk raw_profile;
  TextChunk xmp;
  // After the signature, each chunk has a length, a type, the content and a checksum.
  for (size_t at = 8; at + 8 <= file.size(); at += 12 + number_at(file, at, 4, true)) {
    const std::string_view type = file.substr(at + 4, 4);
    std::string_view content = file.substr(at + 8, number_at(file, at, 4, true));
    if (type == "IEND") break;
    if (type == "eXIf") exif = {"", content};
    if (type != "tEXt" && type != "zTXt" && type != "iTXt") continue;
    const std::string_view keyword = take_field(content);
    if (keyword == "exif") exif = {type, content};
    if (keyword == "Raw profile type exif") raw_profile = {type, content};
    if (keyword == "XML:com.adobe.xmp") xmp = {type, content};
  }
  return orientation_in(exif.rest.empty() ? from_raw_profile(raw_profile.text()) : exif.text(), xmp.text());
}

}  // namespace gradus
