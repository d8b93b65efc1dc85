#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

namespace gradus {

struct HttpRequest {
  std::string url;
  /// Sent to the address's own host, and to none that it redirects to.
  std::string token;
  int64_t first_byte = 0;
  /// Takes each piece of the body, and says whether to go on. Without it, only the headers are asked for.
  std::function<bool(std::string_view piece)> receive;

  /// The one part of a multipart/form-data body.
  struct File {
    std::string field, name, path;
  };

  /// POST or PUT, to send the JSON or the file. Such a request follows no redirect.
  std::string method;
  std::string json;
  std::optional<File> file;
  /// For Basic authentication, where there is no token.
  std::string user, password;
  /// How long such a request may take; with a file, how long it may stay below a kilobyte a second.
  double timeout_seconds = 0;
  /// Asked about once a second.
  std::function<bool()> is_cancelled;
};

struct HttpResponse {
  enum class Outcome : uint8_t { done, stopped, cannot_resume, failed };

  Outcome outcome = Outcome::done;
  int64_t status = 0;
  std::string failure;  ///< In words.
  /// By lower-case name. Of the answers along a chain of redirects, the first to have one gives it; but only
  /// the last answer's content-length and etag count.
  std::map<std::string, std::string> headers;
};

/// Over HTTP or HTTPS, following redirects.
HttpResponse perform(const HttpRequest& request);

/// The text as one segment of a path.
std::string percent_encoded(std::string_view text);

/// The address without a user name, a password or a query, any of which may be a secret.
std::string without_secrets(const std::string& url);

void announce_download(const std::string& url, int64_t bytes);

}  // namespace gradus
