#include <algorithm>
#include <array>
#include <cstdio>

#include "base/shape.h"
#include "formats/images/decoders.h"
#include "formats/images/orientation.h"

// Include order matters: <cstdio>, then jpeglib.h, then jerror.h.
#include <jpeglib.h>
//
#include <jerror.h>

namespace gradus {
namespace {

constexpr int kMaxScans = 500;  // Each costs a pass over the picture. Encoders write about 10.
constexpr int64_t kUpsamplingReach = 4;

[[noreturn]] void fail(j_common_ptr state) {
  const int code = state->err->msg_code;
  if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER) throw Undecodable("it is cut short");
  std::array<char, JMSG_LENGTH_MAX> message{};
  state->err->format_message(state, message.data());
  throw Undecodable(message.data());
}

/// After these warnings libjpeg would make pixels up. A single scan that lacks only its end marker is whole.
void fail_if_pixels_are_lost(j_common_ptr state, int /*level*/) {
  const int code = state->err->msg_code;
  const bool has_more_scans = reinterpret_cast<j_decompress_ptr>(state)->progressive_mode == TRUE;
  if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC ||
      (code == JWRN_JPEG_EOF && has_more_scans))
    fail(state);
}

void limit_scans(j_common_ptr state) {
  if (reinterpret_cast<j_decompress_ptr>(state)->input_scan_number > kMaxScans)
    throw Undecodable("it has over " + std::to_string(kMaxScans) + " scans");
}

struct Decompressor {
  Decompressor() {
    state.err = jpeg_std_error(&errors);
    errors.error_exit = fail;
    errors.emit_message = fail_if_pixels_are_lost;
    jpeg_create_decompress(&state);
    state.progress = &progress;
  }
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() { jpeg_destroy_decompress(&state); }

  void read_header(std::string_view bytes) {
    jpeg_mem_src(&state, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    jpeg_read_header(&state, TRUE);
    check_picture_size(state.image_height, state.image_width);
  }

  jpeg_decompress_struct state{};
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{.progress_monitor = limit_scans};
};

/// JPEG files hold inks inverted, as Adobe's programs write them: 255 is no ink.
void inks_to_rgb(std::span<Pixel> pixels) {
  for (Pixel& pixel : pixels) {
    const auto light = [&](int c) { return (channel_of(pixel, c) * channel_of(pixel, 3) + 127) / 255; };
    pixel = pixel_of(light(0), light(1), light(2));
  }
}

}  // namespace

PictureHeader read_jpeg_header(std::string_view bytes) {
  Decompressor jpeg;
  jpeg_save_markers(&jpeg.state, JPEG_APP0 + 1, 0xFFFF);
  jpeg.read_header(bytes);
  const std::string_view scans =
      bytes.substr(bytes.size() - std::min(bytes.size(), jpeg.state.src->bytes_in_buffer));
  PictureHeader header{.height = jpeg.state.image_height,
                       .width = jpeg.state.image_width,
                       .block_width = int64_t{DCTSIZE} * jpeg.state.max_h_samp_factor,
                       .lacks_end_marker = scans.rfind("\xFF\xD9") == std::string_view::npos};
  if (jpeg_has_multiple_scans(&jpeg.state) != 0) {  // Then all coefficients are kept, at the full size.
    for (const jpeg_component_info& component : std::span(jpeg.state.comp_info, jpeg.state.num_components))
      header.scratch_bytes +=
          int64_t{sizeof(JBLOCK)} * component.width_in_blocks * component.height_in_blocks;
  }
  std::string_view exif;
  std::string_view xmp;
  for (jpeg_saved_marker_ptr marker = jpeg.state.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view content(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (content.starts_with("Exif") && exif.empty()) exif = content;
    if (content.starts_with("http://ns.adobe.com/xap/1.0/")) xmp = content;
  }
  header.orientation = orientation_in(exif, xmp);
  return header;
}

PicturePart jpeg_part(const PictureHeader& header, Region region, double max_downscale) {
  // A file that may be cut short is decoded whole, so that it is refused whichever region is wanted.
  if (header.lacks_end_marker) region = {0, 0, header.height, header.width};
  int64_t shrink = 1;
  while (shrink < 8 && static_cast<double>(2 * shrink) <= max_downscale) shrink *= 2;
  const int64_t reach = kUpsamplingReach * shrink;
  const int64_t top = region.top / shrink;
  const int64_t left =
      std::max<int64_t>(0, region.left - reach) / header.block_width * header.block_width / shrink;
  const int64_t bottom = ceil_div(std::min(region.bottom(), header.height), shrink);
  const int64_t right = ceil_div(std::min(region.right() + reach, header.width), shrink);
  return {{top, left, bottom - top, right - left}, shrink};
}

void decode_jpeg(std::string_view bytes, const PicturePart& part, Picture& picture) {
  Decompressor jpeg;
  jpeg.read_header(bytes);
  jpeg_decompress_struct& state = jpeg.state;
  const bool has_inks = state.num_components == 4;
  state.out_color_space = has_inks ? JCS_CMYK : JCS_EXT_RGBA;
  state.scale_num = 1;
  state.scale_denom = part.shrink;
  jpeg_start_decompress(&state);

  auto left = static_cast<JDIMENSION>(part.region.left);
  auto width = static_cast<JDIMENSION>(part.region.width);
  jpeg_crop_scanline(&state, &left, &width);
  picture.resize(part.region.height, width);
  if (part.region.top > 0) jpeg_skip_scanlines(&state, part.region.top);
  for (int64_t row = 0; row < picture.height(); ++row) {
    auto* samples = reinterpret_cast<JSAMPROW>(picture.row(row));
    if (jpeg_read_scanlines(&state, &samples, 1) != 1) throw Undecodable("it is cut short");
  }
  if (has_inks) inks_to_rgb(picture.pixels());
}

}  // namespace gradus
