#pragma once

#include <vector>

#include "base/files.h"
#include "gradus/tensor.h"

namespace gradus {

struct ByteArray {
  Shape shape;
  std::vector<uint8_t> values;
};

/// An IDX file of unsigned bytes, as MNIST's are, gzipped or not.
ByteArray read_idx(const fs::path& path);

}  // namespace gradus
