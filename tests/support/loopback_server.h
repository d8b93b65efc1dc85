#pragma once

#include <atomic>
#include <map>
#include <string>
#include <thread>

namespace gradus::test {

/// Answers HTTP requests on 127.0.0.1 with the given raw responses, by path, and else with 404.
class LoopbackServer {
 public:
  explicit LoopbackServer(std::map<std::string, std::string> responses);
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;
  ~LoopbackServer();

  static std::string ok(const std::string& body);
  std::string url(const std::string& path) const;
  int requests() const { return requests_; }

 private:
  void serve();

  std::map<std::string, std::string> responses_;
  int socket_;
  int port_ = 0;
  std::atomic<int> requests_ = 0;
  std::thread thread_;
};

}  // namespace gradus::test
