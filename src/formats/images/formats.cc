#include "formats/images/formats.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/table.h"
#include "base/text.h"

namespace gradus {
namespace {

using namespace std::string_view_literals;
using Bytes = std::string_view;

bool has_at(Bytes bytes, size_t offset, Bytes mark) {
  return offset <= bytes.size() && bytes.substr(offset).starts_with(mark);
}

bool is_tiff(Bytes bytes) {
  return std::ranges::any_of(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv},
                             [&](Bytes start) { return bytes.starts_with(start); });
}

/// Whether the first box of an ISO media file lists one of these brands.
bool has_brand(Bytes bytes, std::initializer_list<Bytes> brands) {
  if (!has_at(bytes, 4, "ftyp")) return false;
  for (size_t offset = 8; offset < static_cast<uint8_t>(bytes[3]); offset += 4) {
    if (std::ranges::any_of(brands, [&](Bytes brand) { return has_at(bytes, offset, brand); })) return true;
  }
  return false;
}

bool is_netpbm(Bytes bytes, Bytes digits) {
  return bytes.size() > 2 && bytes[0] == 'P' && digits.find(bytes[1]) != Bytes::npos &&
         " \t\r\n#"sv.find(bytes[2]) != Bytes::npos;
}

constexpr auto kFormats = std::to_array<PictureFormat>({
    {"JPEG", [](Bytes bytes) { return bytes.starts_with("\xFF\xD8\xFF"); }, read_jpeg_header},
    {"PNG", [](Bytes bytes) { return bytes.starts_with("\x89PNG"); }, read_png_header, decode_png,
     read_png_samples},
    {"WebP", [](Bytes bytes) { return bytes.starts_with("RIFF") && has_at(bytes, 8, "WEBP"); },
     read_webp_header, decode_webp},
    {"AVIF", [](Bytes bytes) { return has_brand(bytes, {"avif", "avis"}); }, read_heif_header, decode_avif},
    {"HEIC", [](Bytes bytes) { return has_brand(bytes, {"heic", "heix", "heim", "heis", "mif1"}); },
     read_heif_header, decode_heic},
    {"GIF", [](Bytes bytes) { return bytes.starts_with("GIF8"); }, read_gif_header, decode_gif},
    {"BMP", [](Bytes bytes) { return bytes.starts_with("BM"); }, read_bmp_header, decode_bmp},
    {"TIFF", is_tiff, read_tiff_header, decode_tiff, read_tiff_samples},
    {"PGM", [](Bytes bytes) { return is_netpbm(bytes, "25"); }, read_netpbm_header, nullptr,
     read_netpbm_samples},
    {"PPM", [](Bytes bytes) { return is_netpbm(bytes, "36"); }, read_netpbm_header, nullptr,
     read_netpbm_samples},
});

constexpr std::string_view kEndings =
    " jpg jpeg jpe jfif png webp avif heic heif hif gif bmp tif tiff pgm ppm pnm ";

struct UnreadFormat {
  std::string_view name;
  std::string_view endings;
  Bytes mark;  ///< What its files have at the offset, if that tells.
  size_t offset = 0;
};

constexpr auto kUnreadFormats = std::to_array<UnreadFormat>({
    {"DICOM", " dcm dicom ima ", "DICM", 128},
    {"JPEG XL", " jxl ", "\xFF\x0A"},
    {"JPEG XL", "", "JXL ", 4},
    {"JPEG 2000", " jp2 j2k jpx jpf ", "jP  ", 4},
    {"JPEG 2000", "", "\xFF\x4F\xFF\x51"},
    {"Photoshop's PSD", " psd ", "8BPS"},
    {"OpenEXR", " exr ", "v/1\x01"},
    {"PDF", " pdf ", "%PDF"},
    {"FITS", " fits fit ", "SIMPLE  ="},
    {"NumPy's format", " npy npz ", "\x93NUMPY"},
    {"QOI", " qoi ", "qoif"},
    {"PBM", " pbm ", "P4\n"},
    {"PBM", "", "P1\n"},
    {"a camera's raw format", " dng cr2 cr3 nef arw raf orf rw2 pef raw ", "ftypcrx", 4},
    {"a video format", " mp4 mov m4v avi mkv webm mpg wmv ", "ftyp", 4},
    {"a zip archive", "", "PK\x03\x04"},
    {"SVG", " svg "},
    {"TGA", " tga "},
    {"NIfTI", " nii "},
    {"a microscope's format", " svs ndpi czi nd2 lif "},
});

/// The endings stand between spaces.
bool has_ending(std::string_view name, std::string_view endings) {
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos || name.find(' ', dot) != std::string_view::npos) return false;
  return endings.find(' ' + lower_case(name.substr(dot + 1)) + ' ') != std::string_view::npos;
}

}  // namespace

const PictureFormat* picture_format_of(Bytes bytes) {
  const auto* format =
      std::ranges::find_if(kFormats, [&](const auto& known) { return known.matches(bytes); });
  return format == kFormats.end() ? nullptr : format;
}

std::string why_no_picture(Bytes bytes) {
  if (bytes.empty()) return "is empty";
  for (const UnreadFormat& format : kUnreadFormats) {
    if (!format.mark.empty() && has_at(bytes, format.offset, format.mark))
      return fmt::format("is in {}, which gradus does not read as a picture", format.name);
  }
  if (trim(bytes.substr(0, 64)).starts_with('<')) return "holds HTML or XML, not a picture";
  if (bytes.starts_with("version https://git-lfs")) return "is a Git LFS pointer, not a picture";
  return "is not a picture of a known format";
}

std::string picture_format_names() { return join(names_of(kFormats)); }

bool is_picture_name(std::string_view name) { return has_ending(name, kEndings); }

std::string_view unread_format_named(std::string_view name) {
  if (name.ends_with(".gz")) name.remove_suffix(3);
  for (const UnreadFormat& format : kUnreadFormats) {
    if (has_ending(name, format.endings)) return format.name;
  }
  return {};
}

}  // namespace gradus
