#include "formats/npy.h"

#include <fmt/format.h>

namespace gradus {

// The magic, the version, the length of the text, and the text, padded to 128 bytes in all.
std::string npy_header(int64_t rows, int64_t columns) {
  using std::string_literals::operator""s;
  const std::string text =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {})}}", rows, columns);
  return "\x93NUMPY\x01\x00\x76\x00"s + fmt::format("{:<117}\n", text);
}

}  // namespace gradus
