// The parts of picture files that we parse ourselves.
#include "base/digest.h"
#include "formats/images/orientation.h"
#include "formats/images/picture_file.h"
#include "targets.h"

namespace gradus {
namespace {

using namespace std::string_literals;

/// A size that is allowed but large would only be slow, so the sides' upper bytes are cleared, or all set.
void fuzz_bmp(std::string_view input) {
  std::vector<char> bytes(input.begin(), input.end());
  if (bytes.size() >= 26) {
    bytes[19] = bytes[21] = 0;
    if (const bool is_os2 = bytes[14] == 12; !is_os2) {
      bytes[20] = 0;
      bytes[23] = bytes[24] = bytes[25] = (bytes[25] & 0x80) != 0 ? '\xFF' : '\0';
    }
  }
  Picture picture;
  try {
    const PictureHeader header = read_bmp_header({bytes.data(), bytes.size()});
    decode_bmp({bytes.data(), bytes.size()}, picture);
    expect(header.height == picture.height() && header.width == picture.width(), "the pixels fill the size");
  } catch (const Undecodable& refusal) {
    expect(is_utf8(refusal.what()), "a message is text");
  }
}

Seeds bmp_seeds() {
  const auto words = [](const std::vector<int32_t>& numbers) {
    return std::string(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(int32_t));
  };
  const std::string data = "\x02\x01\0\0\0\x02\x01\0\0\x03\x01\x02\x03\0\0\x01"s + std::string(16, '\x21');
  Seeds seeds{"BM" + words({0, 0, 32, 12, 0x20002, 0x80001}) + "abcdef" + data};
  for (const auto& [bits, compression] : {std::pair{1, 0}, {4, 2}, {8, 1}, {16, 3}, {24, 0}, {32, 6}}) {
    seeds.push_back(
        "BM" +
        words({0, 0, 70, 40, 2, -2, bits << 16 | 1, compression, 0, 0, 0, 0, 0, 0xF00, 0xF0, 0xF, 0xF000}) +
        data);
  }
  return seeds;
}

void fuzz_exif(std::string_view input) {
  for (const int orientation : {orientation_in(input, input), png_orientation(input)})
    expect(orientation >= 1 && orientation <= 8, "there are eight orientations");
}

Seeds exif_seeds() {
  return {"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0"s,
          "II*\0\x08\0\0\0\x01\0\x12\x01\x04\0\x01\0\0\0\x03\0\0\0"s,
          "signatur\0\0\0\x2CiTXtXML:com.adobe.xmp\0\0\0\0\0tiff:Orientation=\"6\"/>sums"s,
          "signatur\0\0\0\x26tEXtRaw profile type exif\0\nexif\n 4\n4d4d002asums"s,
          "signatur\0\0\0\x0FzTXtexif\0\0x\x9C\x4B\x04\0\0\x62\0\x62sums"s};
}

/// Of any format, with its detection. A large picture would only be slow.
void fuzz_picture(std::string_view input) {
  PictureFile file;
  file.open(input, "picture", PixelRange{-3, 700});
  const Region whole{0, 0, file.height(), file.width()};
  if (file.working_bytes(whole, 1) > 1 << 20) return;
  file.decode(whole, 1);
  expect(file.pixels().height() == file.height() && file.pixels().width() == file.width(),
         "the pixels fill the size");
}

Seeds netpbm_seeds() {
  return {"P2\n# grey\n2 1 15\n0 15\n", "P3 1 1 255 1 2 3", "P5 2 1 1023\nabcd", "P6 1 1 255\r\nabc",
          "\0\0\0\x10\x66typmif1heic"s};
}

/// Pictures of 3 x 2 pixels, in one strip or in a tile.
Seeds tiff_seeds() {
  Seeds seeds;
  for (const auto& [bits, format, bands, planes] : {std::array<uint16_t, 4>{16, 1, 1, 1},
                                                    {12, 1, 3, 1},
                                                    {8, 1, 4, 1},
                                                    {32, 3, 2, 1},
                                                    {16, 2, 5, 2},
                                                    {16, 3, 4, 2}}) {
    for (const bool is_tiled : {false, true}) {
      std::map<uint16_t, uint16_t> tags{{256, 3},     {257, 2},      {258, bits},  {262, 1},
                                        {277, bands}, {284, planes}, {339, format}};
      if (bands % 2 == 0) tags[338] = 2;
      tags.merge(is_tiled ? decltype(tags){{322, 16}, {323, 16}, {324, 8}, {325, 2048}}
                          : decltype(tags){{273, 8}, {278, 2}, {279, 64}});
      std::vector<uint16_t> words{0x4949, 42, 8, 0, static_cast<uint16_t>(tags.size())};
      for (const auto& [tag, value] : tags) words.insert(words.end(), {tag, 3, 1, 0, value, 0});
      words.resize(is_tiled ? 1100 : words.size() + 2);
      seeds.emplace_back(bytes_of(words));
    }
  }
  return seeds;
}

}  // namespace

std::vector<Target> picture_targets() {
  return {{"bmp", fuzz_bmp, bmp_seeds},
          {"exif", fuzz_exif, exif_seeds},
          {"netpbm", fuzz_picture, netpbm_seeds},
          {"tiff", fuzz_picture, tiff_seeds}};
}

}  // namespace gradus
