#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

namespace gradus {

using HttpHeaders = std::map<std::string, std::string>;

struct HttpRequest {
  std::string url;
  /// Sent to the address's own host, and to none that it redirects to.
  std::string token;
  int64_t first_byte = 0;
  /// Takes each chunk of the body, and says whether to go on. Without it, only the headers are asked for.
  std::function<bool(std::string_view chunk)> receive;

  /// Asked after the headers of each answer along the redirects. If true, the request ends there, as done.
  std::function<bool(const HttpHeaders& so_far)> has_enough;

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
  /// How long a request may take, or 0; with a file, how long it may stay below a kilobyte a second.
  double timeout_seconds = 0;
  /// Asked about once a second.
  std::function<bool()> is_cancelled;
};

struct HttpResponse {
  enum class Outcome : uint8_t { done, stopped, cannot_resume, timed_out, failed };

  Outcome outcome = Outcome::done;
  int64_t status = 0;
  std::string failure;        ///< In words.
  bool is_transient = false;  ///< Whether the same request may succeed later.
  int64_t retry_after_seconds = 0;
  /// By lower-case name. Of the answers along a chain of redirects, the first to have one gives it; but only
  /// the last answer's content-length and etag count.
  HttpHeaders headers;
};

/// Over HTTP or HTTPS, following redirects.
HttpResponse perform(const HttpRequest& request);

/// The text as one segment of a path.
std::string percent_encoded(std::string_view text);

/// The address without a user name, a password or a query, any of which may be a secret.
std::string without_secrets(const std::string& url);

}  // namespace gradus
