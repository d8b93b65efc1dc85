#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

// HTTP/1.1 by cpp-httplib, within the limits on connections, bytes and time.
namespace gradus::serve {

/// A whole body, or one part of a form.
struct Upload {
  std::string file_name, bytes;
};

struct Request {
  std::string method, path;
  std::multimap<std::string, std::string> query;
  std::function<std::optional<std::string>(const char* name)> header;
  /// For a POST, once. Nothing of the body is kept unless this is called. It throws a Refusal past a limit.
  std::function<std::vector<Upload>()> read_body;
};

struct Reply {
  std::string body;
  std::string content_type = "application/json";
  int status = 200;
  std::map<std::string, std::string> headers;
};

using Answerer = std::function<Reply(const Request&)>;

/// As {"error": text}.
Reply error_reply(int status, const std::string& text);

class HttpServer {
 public:
  /// Takes the address, but answers nobody yet. Port 0 is any free one.
  HttpServer(const std::string& host, int port);
  ~HttpServer();

  int port() const;
  /// Whether only this machine can reach it.
  bool is_on_loopback() const;

  /// Answers each connection on a thread of its own, until a stop is requested. It then takes no new ones,
  /// and returns once the requests that have begun are answered. What the handler throws becomes an
  /// error_reply.
  void run(const Answerer& handler);

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace gradus::serve
