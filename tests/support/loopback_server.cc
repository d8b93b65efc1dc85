#include "support/loopback_server.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <stdexcept>

namespace gradus::test {

LoopbackServer::LoopbackServer(std::map<std::string, std::string> responses)
    : responses_(std::move(responses)), socket_(socket(AF_INET, SOCK_STREAM, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  if (bind(socket_, generic, size) != 0 || listen(socket_, 4) != 0 ||
      getsockname(socket_, generic, &size) != 0) {
    throw std::runtime_error("cannot listen on loopback");
  }
  port_ = ntohs(address.sin_port);
  thread_ = std::thread([this] { serve(); });
}

LoopbackServer::~LoopbackServer() {
  shutdown(socket_, SHUT_RDWR);
  thread_.join();
  close(socket_);
}

std::string LoopbackServer::ok(const std::string& body) {
  return "HTTP/1.0 200 OK\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

std::string LoopbackServer::url(const std::string& path) const {
  return "http://127.0.0.1:" + std::to_string(port_) + path;
}

void LoopbackServer::serve() {
  for (int client = accept(socket_, nullptr, nullptr); client >= 0;
       client = accept(socket_, nullptr, nullptr)) {
    std::string request;
    for (char letter = 0; !request.ends_with("\r\n\r\n") && read(client, &letter, 1) == 1;) request += letter;
    ++requests_;
    const size_t start = request.find(' ') + 1;
    const auto found = responses_.find(request.substr(start, request.find(' ', start) - start));
    const std::string response = found == responses_.end() ? "HTTP/1.0 404 Not Found\r\n\r\n" : found->second;
    send(client, response.data(), response.size(), MSG_NOSIGNAL);
    close(client);
  }
}

}  // namespace gradus::test
