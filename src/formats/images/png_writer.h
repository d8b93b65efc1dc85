#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace gradus {

/// The bytes of a PNG file, from pixels in row, column, channel order: grey with one channel, RGB with three.
std::string encode_png(std::span<const uint8_t> pixels, int64_t height, int64_t width, int64_t channels);

}  // namespace gradus
