#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "base/files.h"

namespace gradus {

struct RemoteFile {
  std::string url;
  std::optional<int64_t> size;
  std::string hash;  ///< In hexadecimal: its SHA-256, or the 40 digits of its name in git.
  std::string token;
};

/// Fetches a file over HTTP or HTTPS, unless it is at `path` already. It appears there only once it matches
/// its hash. Broken transfers are retried, and go on from the bytes that any earlier process has left.
///
/// Each process writes to a file of its own, so hosts may share the folder even where locks do not work.
void download(const RemoteFile& file, const fs::path& path, const std::string& advice);

Error download_failure(const std::string& url, const std::string& cause, const std::string& advice);
Error expired_token(const std::string& url);

}  // namespace gradus
