#include <webp/demux.h>

#include <cstring>
#include <memory>

#include "formats/images/decoders.h"
#include "formats/images/orientation.h"

namespace gradus {

PictureHeader read_webp_header(std::string_view bytes) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  int width = 0;
  int height = 0;
  if (WebPGetInfo(data.bytes, data.size, &width, &height) == 0) throw Undecodable("its header is damaged");
  check_picture_size(height, width);
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks(WebPDemux(&data), WebPDemuxDelete);
  if (!chunks) throw Undecodable("it is damaged or cut short");
  const auto chunk = [&](const char* name) -> std::string_view {
    WebPChunkIterator found{};
    if (WebPDemuxGetChunk(chunks.get(), name, 1, &found) == 0) return {};
    return {reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size};
  };
  constexpr int64_t kScratchPerPixel = 13;  // Two canvases, a lossless frame, and its alpha.
  return {height, width, orientation_in(chunk("EXIF"), chunk("XMP ")), kScratchPerPixel * height * width};
}

void decode_webp(std::string_view bytes, Picture& picture) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  // It reads a still picture as an animation of one frame.
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo canvas{};
  uint8_t* frame = nullptr;
  int time = 0;
  if (!decoder || WebPAnimDecoderGetInfo(decoder.get(), &canvas) == 0 ||
      WebPAnimDecoderGetNext(decoder.get(), &frame, &time) == 0)
    throw Undecodable("it is damaged or cut short");
  picture.resize(canvas.canvas_height, canvas.canvas_width);
  std::memcpy(picture.row(0), frame, picture.pixels().size_bytes());
  lay_over_white(picture.pixels());
}

}  // namespace gradus
