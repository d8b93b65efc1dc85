#include "net/http.h"

#include <curl/curl.h>

#include <cstdlib>
#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace gradus {
namespace {

/// Returning less than was offered stops the transfer.
size_t take_body(char* data, size_t size, size_t count, void* request) {
  return static_cast<const HttpRequest*>(request)->receive({data, size * count}) ? size * count : 0;
}

size_t take_header(char* data, size_t size, size_t count, void* response) {
  auto& headers = static_cast<HttpResponse*>(response)->headers;
  const std::string_view line(data, size * count);
  if (line.starts_with("HTTP/")) {
    headers.erase("content-length");
    headers.erase("etag");
  } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    headers.emplace(lower_case(line.substr(0, colon)), trim(line.substr(colon + 1)));
  }
  return line.size();
}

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
  set(CURLOPT_HEADERDATA, &response);
  if (!request.token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
    if (const char* bundle = std::getenv(variable)) set(CURLOPT_CAINFO, bundle);
  }

  const CURLcode code = curl_easy_perform(handle.get());
  long status = 0;
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  response.status = status;
  if (code == CURLE_OK) return response;
  response.failure = code == CURLE_HTTP_RETURNED_ERROR ? fmt::format("the server answered {}", status)
                                                       : curl_easy_strerror(code);
  response.outcome = HttpResponse::Outcome::failed;
  if (code == CURLE_WRITE_ERROR) response.outcome = HttpResponse::Outcome::stopped;
  if (code == CURLE_RANGE_ERROR) response.outcome = HttpResponse::Outcome::cannot_resume;
  return response;
}

std::string without_secrets(const std::string& url) {
  const size_t scheme = url.find("://");
  const size_t host = scheme == std::string::npos ? 0 : scheme + 3;
  const size_t user = url.rfind('@');
  const std::string rest = url.substr(user == std::string::npos || user < host ? host : user + 1);
  return url.substr(0, host) + rest.substr(0, rest.find('?'));
}

}  // namespace gradus
