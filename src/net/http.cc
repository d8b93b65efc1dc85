#include "net/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "base/environment.h"
#include "base/error.h"
#include "base/files.h"
#include "base/signals.h"
#include "base/text.h"

namespace gradus {
namespace {

/// Returning less than was offered stops the transfer.
size_t take_body(char* data, size_t size, size_t count, void* request) {
  return static_cast<const HttpRequest*>(request)->receive({data, size * count}) ? size * count : 0;
}

struct Exchange {
  const HttpRequest& request;
  HttpHeaders& headers;
  bool has_enough = false;
};

size_t take_header(char* data, size_t size, size_t count, void* exchange) {
  auto& [request, headers, has_enough] = *static_cast<Exchange*>(exchange);
  const std::string_view line(data, size * count);
  if (line.starts_with("HTTP/")) {
    headers.erase("content-length");
    headers.erase("etag");
  } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    headers.emplace(lower_case(line.substr(0, colon)), trim(line.substr(colon + 1)));
  } else if (request.has_enough && trim(line).empty()) {
    has_enough = request.has_enough(headers);
  }
  return has_enough ? 0 : line.size();
}

bool is_transient(CURLcode code, long status) {
  if (code == CURLE_HTTP_RETURNED_ERROR) return status == 408 || status == 429 || status >= 500;
  constexpr std::array kBrokenConnections{
      CURLE_COULDNT_CONNECT, CURLE_OPERATION_TIMEDOUT, CURLE_PARTIAL_FILE,      CURLE_SEND_ERROR,
      CURLE_RECV_ERROR,      CURLE_GOT_NOTHING,        CURLE_SSL_CONNECT_ERROR, CURLE_HTTP2,
      CURLE_HTTP2_STREAM};
  return std::ranges::count(kBrokenConnections, code) > 0;
}

/// A stop ends a download. What is being sent still goes out.
bool is_given_up(const HttpRequest& request) { return request.method.empty() && stop_requested(); }

int ask_to_go_on(void* request, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_send*/,
                 curl_off_t /*sent*/) {
  const HttpRequest& asked = *static_cast<const HttpRequest*>(request);
  return static_cast<int>(asked.is_cancelled ? asked.is_cancelled() : is_given_up(asked));
}

/// The user's, or the system's. Those that libcurl was built with are not there once it is bundled.
std::optional<std::string> certificate_file() {
  for (const char* variable : {"CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (auto file = environment_variable(variable)) return file;
  }
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (path_exists(file)) return file;
  }
  return std::nullopt;
}

/// Sets a handle up to send a request's body, and holds what the handle then points to.
class Sending {
 public:
  Sending(CURL* handle, const HttpRequest& request) {
    const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(handle, option, value); };
    const long milliseconds = std::lround(1000 * request.timeout_seconds);
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    set(CURLOPT_FOLLOWLOCATION, 0L);
    set(CURLOPT_NOSIGNAL, 1L);  // It runs beside other threads.
    set(CURLOPT_CONNECTTIMEOUT_MS, milliseconds);
    if (request.file) {
      form_.reset(curl_mime_init(handle));
      curl_mimepart* part = curl_mime_addpart(form_.get());
      curl_mime_name(part, request.file->field.c_str());
      curl_mime_filedata(part, request.file->path.c_str());
      curl_mime_filename(part, request.file->name.c_str());
      set(CURLOPT_MIMEPOST, form_.get());
      set(CURLOPT_LOW_SPEED_LIMIT, 1000L);
      set(CURLOPT_LOW_SPEED_TIME, std::lround(std::ceil(request.timeout_seconds)));
    } else {
      curl_slist_append(headers_.get(), "Content-Type: application/json");
      set(CURLOPT_POSTFIELDS, request.json.c_str());
      set(CURLOPT_LOW_SPEED_LIMIT, 0L);
      set(CURLOPT_TIMEOUT_MS, milliseconds);
    }
    set(CURLOPT_HTTPHEADER, headers_.get());
  }

 private:
  // Without "Expect: 100-continue", which not every server answers.
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{curl_slist_append(nullptr, "Expect:"),
                                                              curl_slist_free_all};
  std::unique_ptr<curl_mime, void (*)(curl_mime*)> form_{nullptr, curl_mime_free};
};

}  // namespace

HttpResponse perform(const HttpRequest& request) {
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  if (!handle) throw std::runtime_error("libcurl did not start");
  HttpResponse response;
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(handle.get(), option, value); };
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_CONNECTTIMEOUT, 30L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);  // A minute without a byte ends the transfer.
  set(CURLOPT_LOW_SPEED_TIME, 60L);
  set(CURLOPT_USERAGENT, "gradus");
  set(CURLOPT_NOBODY, request.receive ? 0L : 1L);
  set(CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(request.first_byte));
  set(CURLOPT_WRITEFUNCTION, &take_body);
  set(CURLOPT_WRITEDATA, &request);
  set(CURLOPT_HEADERFUNCTION, &take_header);
  Exchange exchange{request, response.headers};
  set(CURLOPT_HEADERDATA, &exchange);
  if (!request.token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  } else if (!request.user.empty()) {
    set(CURLOPT_USERNAME, request.user.c_str());
    set(CURLOPT_PASSWORD, request.password.c_str());
  }
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, &ask_to_go_on);
  set(CURLOPT_XFERINFODATA, &request);
  std::optional<Sending> sending;
  if (request.method.empty()) {
    set(CURLOPT_TIMEOUT_MS, std::lround(1000 * request.timeout_seconds));
  } else {
    sending.emplace(handle.get(), request);
  }
  if (const auto file = certificate_file()) set(CURLOPT_CAINFO, file->c_str());

  const CURLcode code = curl_easy_perform(handle.get());
  if (code == CURLE_ABORTED_BY_CALLBACK && !request.is_cancelled) throw Stopped();
  long status = 0;
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  response.status = status;
  if (code == CURLE_OK || exchange.has_enough) return response;
  curl_off_t retry_after = 0;
  curl_easy_getinfo(handle.get(), CURLINFO_RETRY_AFTER, &retry_after);
  response.retry_after_seconds = retry_after;
  // A name that does not resolve means no network, unless a part of the file has come from there.
  response.is_transient =
      is_transient(code, status) || (code == CURLE_COULDNT_RESOLVE_HOST && request.first_byte > 0);
  response.failure = code == CURLE_HTTP_RETURNED_ERROR ? fmt::format("the server answered {}", status)
                                                       : curl_easy_strerror(code);
  response.outcome = HttpResponse::Outcome::failed;
  if (code == CURLE_WRITE_ERROR) response.outcome = HttpResponse::Outcome::stopped;
  if (code == CURLE_OPERATION_TIMEDOUT) response.outcome = HttpResponse::Outcome::timed_out;
  if (code == CURLE_RANGE_ERROR) response.outcome = HttpResponse::Outcome::cannot_resume;
  return response;
}

std::string percent_encoded(std::string_view text) {
  const std::unique_ptr<char, void (*)(void*)> encoded(
      curl_easy_escape(nullptr, std::string(text).c_str(), static_cast<int>(text.size())), curl_free);
  if (!encoded) throw std::bad_alloc();
  return encoded.get();
}

std::string without_secrets(const std::string& url) {
  const size_t scheme = url.find("://");
  const size_t host = scheme == std::string::npos ? 0 : scheme + 3;
  const size_t user = url.rfind('@');
  const std::string rest = url.substr(user == std::string::npos || user < host ? host : user + 1);
  return url.substr(0, host) + rest.substr(0, rest.find('?'));
}

}  // namespace gradus
