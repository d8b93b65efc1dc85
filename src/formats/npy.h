#pragma once

#include <cstdint>
#include <string>

namespace gradus {

/// What precedes the numbers of a row-major float32 array in NumPy's .npy format, version 1.0.
std::string npy_header(int64_t rows, int64_t columns);

}  // namespace gradus
