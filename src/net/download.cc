#include "net/download.h"

#include <curl/curl.h>

#include <cstdlib>
#include <memory>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace gradus {
namespace {

struct Body {
  std::string bytes;
  size_t limit = 0;
};

/// Returning less than was offered stops the transfer.
size_t receive(char* data, size_t size, size_t count, void* destination) {
  Body& body = *static_cast<Body*>(destination);
  if (body.bytes.size() + size * count > body.limit) return 0;
  body.bytes.append(data, size * count);
  return size * count;
}

}  // namespace

std::string download(const RemoteFile& file, const std::string& advice) {
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  if (!handle) throw std::runtime_error("libcurl did not start");
  Body body{.limit = static_cast<size_t>(file.size)};
  body.bytes.reserve(body.limit);
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(handle.get(), option, value); };
  set(CURLOPT_URL, file.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_CONNECTTIMEOUT, 30L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);  // A minute without a byte ends the transfer.
  set(CURLOPT_LOW_SPEED_TIME, 60L);
  set(CURLOPT_USERAGENT, "gradus");
  set(CURLOPT_WRITEFUNCTION, &receive);
  set(CURLOPT_WRITEDATA, &body);
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
    if (const char* bundle = std::getenv(variable)) set(CURLOPT_CAINFO, bundle);
  }

  const CURLcode outcome = curl_easy_perform(handle.get());
  long status = 0;
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  const auto failure = [&](const std::string& cause) {
    return error(without_secrets(file.url), "the download failed: {}", cause).fix(advice);
  };
  if (outcome == CURLE_HTTP_RETURNED_ERROR) throw failure(fmt::format("the server answered {}", status));
  if (outcome == CURLE_WRITE_ERROR)
    throw failure(fmt::format("it has more than the expected {} bytes", with_commas(file.size)));
  if (outcome != CURLE_OK) throw failure(curl_easy_strerror(outcome));
  if (body.bytes.size() != body.limit) {
    throw failure(
        fmt::format("it has {} bytes, not {}", with_commas(std::ssize(body.bytes)), with_commas(file.size)));
  }
  if (const std::string found = sha256(body.bytes); found != file.sha256) {
    throw failure(fmt::format("its SHA-256 is {}, not {}", found, file.sha256));
  }
  return std::move(body.bytes);
}

std::string without_secrets(const std::string& url) {
  const size_t scheme = url.find("://");
  const size_t host = scheme == std::string::npos ? 0 : scheme + 3;
  const size_t user = url.rfind('@');
  const std::string rest = url.substr(user == std::string::npos || user < host ? host : user + 1);
  return url.substr(0, host) + rest.substr(0, rest.find('?'));
}

}  // namespace gradus
