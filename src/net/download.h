#pragma once

#include <cstdint>
#include <string>

namespace gradus {

struct RemoteFile {
  std::string url;
  int64_t size = 0;
  std::string sha256;
};

/// The file's bytes, over HTTP or HTTPS. Throws an Error unless they have the stated size and checksum.
std::string download(const RemoteFile& file, const std::string& advice);

/// The address without a user name, a password or a query, any of which may be a secret.
std::string without_secrets(const std::string& url);

}  // namespace gradus
