#include "net/download.h"

#include "base/digest.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace gradus {

std::string download(const RemoteFile& file, const std::string& advice) {
  std::string bytes;
  bytes.reserve(file.size);
  const HttpResponse response = perform({.url = file.url, .receive = [&](std::string_view piece) {
                                           const bool fits =
                                               std::ssize(bytes) + std::ssize(piece) <= file.size;
                                           if (fits) bytes += piece;
                                           return fits;
                                         }});

  const auto failure = [&](const std::string& cause) {
    return error(without_secrets(file.url), "the download failed: {}", cause).fix(advice);
  };
  if (response.outcome == HttpResponse::Outcome::stopped)
    throw failure(fmt::format("it has more than the expected {} bytes", with_commas(file.size)));
  if (response.outcome != HttpResponse::Outcome::done) throw failure(response.failure);
  if (std::ssize(bytes) != file.size)
    throw failure(
        fmt::format("it has {} bytes, not {}", with_commas(std::ssize(bytes)), with_commas(file.size)));
  if (const std::string found = sha256(bytes); found != file.sha256)
    throw failure(fmt::format("its SHA-256 is {}, not {}", found, file.sha256));
  return bytes;
}

}  // namespace gradus
