#pragma once

#include <cstdint>
#include <string>

#include "net/http.h"

namespace gradus {

struct RemoteFile {
  std::string url;
  int64_t size = 0;
  std::string sha256;
};

/// The file's bytes, over HTTP or HTTPS. Throws an Error unless they have the stated size and checksum.
std::string download(const RemoteFile& file, const std::string& advice);

}  // namespace gradus
