#include <webp/demux.h>

#include <cstring>
#include <memory>

#include "formats/images/decoders.h"

namespace gradus {

PictureHeader decode_webp(std::string_view bytes, Picture& picture) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  int width = 0;
  int height = 0;
  if (WebPGetInfo(data.bytes, data.size, &width, &height) == 0) throw Undecodable("its header is damaged");
  check_picture_size(height, width);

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

  PictureHeader header{picture.height(), picture.width()};
  WebPChunkIterator exif{};
  if (WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(decoder.get()), "EXIF", 1, &exif) != 0)
    header.orientation = exif_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
  WebPDemuxReleaseChunkIterator(&exif);
  return header;
}

}  // namespace gradus
