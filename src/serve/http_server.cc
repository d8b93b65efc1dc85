#include "serve/http_server.h"

#include <poll.h>

#include <future>
#include <list>

#include "base/messages.h"
#include "base/signals.h"
#include "base/text.h"
#include "formats/json_line.h"
#include "serve/client_stream.h"
#include "serve/limits.h"

namespace gradus::serve {
namespace {

/// That of the connection which this thread serves. cpp-httplib hands its callbacks only the request.
thread_local ClientStream* current_client = nullptr;

Refusal too_slow() {
  return {408, error("request", "did not arrive in time")
                   .fix(fmt::format("pause for under {} s, and send at least {} KiB a second",
                                    kPatienceSeconds, kSlowestBytesPerSecond / 1024))};
}

Reply reply_to(const Request& request, const Answerer& handler) {
  try {
    return handler(request);
  } catch (const Refusal& refusal) {
    return error_reply(refusal.status, refusal.what());
  } catch (const Error& mistake) {
    return error_reply(400, mistake.what());
  } catch (const std::exception& failure) {
    print_remark(fmt::format("error: a request failed: {}", failure.what()));
    return error_reply(500, "server: has failed on this request\n  fix: see its log");
  }
}

void send_as(httplib::Response& response, Reply reply) {
  response.status = reply.status;
  response.set_content(std::move(reply.body), reply.content_type);
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
}

/// For a connection that gets no thread.
void turn_away(int socket) {
  const std::string body =
      error_reply(503,
                  fmt::format("server: has {} connections\n  fix: try again in a moment", kMaxConnections))
          .body;
  const std::string text = fmt::format(
      "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\nContent-Type: "
      "application/json\r\nContent-Length: {}\r\n\r\n{}",
      body.size(), body);
  send(socket, text.data(), text.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  shutdown(socket, SHUT_WR);
  recv(socket, nullptr, kMaxBodyBytes, MSG_DONTWAIT | MSG_TRUNC);
  close(socket);
}

}  // namespace

Reply error_reply(int status, const std::string& text) {
  Reply reply{.body = as_line({{"error", text}}) + "\n", .status = status};
  if (status == 503) reply.headers["Retry-After"] = "1";
  return reply;
}

/// Reads one body, which counts among the bytes that all requests hold for as long as this lives.
class BodyReader {
 public:
  explicit BodyReader(std::atomic<int64_t>& all_bytes) : all_bytes_(all_bytes) {}
  BodyReader(const BodyReader&) = delete;
  BodyReader& operator=(const BodyReader&) = delete;
  ~BodyReader() { all_bytes_ -= bytes_; }

  std::vector<Upload> read(const httplib::Request& request, const httplib::ContentReader& content) {
    if (request.get_header_value_u64("Content-Length") > kMaxBodyBytes) throw too_large();
    if (request.get_header_value("Content-Encoding", "identity") != "identity")
      throw Refusal(415, error("request", "has a Content-Encoding").fix("send it uncompressed"));
    const bool is_form = request.is_multipart_form_data();
    std::vector<Upload> uploads(is_form ? 0 : 1);
    const auto begin_part = [&](const httplib::FormData& part) {
      uploads.push_back({part.filename});
      return std::ssize(uploads) <= 2 * kMaxRequestPictures;
    };
    bool has_room = true;
    const auto append = [&](const char* data, size_t size) {
      bytes_ += static_cast<int64_t>(size);
      has_room = (all_bytes_ += static_cast<int64_t>(size)) <= kMaxHeldBytes;
      uploads.back().bytes.append(data, size);
      return has_room && bytes_ <= kMaxBodyBytes;
    };
    if (is_form ? content(begin_part, append) : content(append)) return uploads;
    if (current_client->is_late()) throw too_slow();
    if (bytes_ > kMaxBodyBytes) throw too_large();
    if (std::ssize(uploads) > kMaxRequestPictures)
      throw Refusal(
          413,
          error("request", "has over {} pictures", kMaxRequestPictures).fix("send them in several requests"));
    if (!has_room)
      throw Refusal(
          503,
          error("server", "holds {} of requests", in_mebibytes(kMaxHeldBytes)).fix("try again in a moment"));
    throw error("request", "its body is cut short or malformed")
        .fix("send a picture file as the body, or a multipart form");
  }

 private:
  static Refusal too_large() {
    return {
        413,
        error("request", "has over {}", in_mebibytes(kMaxBodyBytes)).fix("send fewer or smaller pictures")};
  }

  std::atomic<int64_t>& all_bytes_;
  int64_t bytes_ = 0;
};

class HttpServer::Implementation : private httplib::Server {
 public:
  Implementation(const std::string& host, int port) {
    // The default, SO_REUSEPORT, would let a second server take half of this one's requests.
    set_socket_options([](int socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
    errno = 0;
    if (!bind_to_port(host, port)) {
      throw error(
          fmt::format("{}, port {}", printable(host), port), "cannot be listened on: {}",
          errno == EADDRINUSE || errno == EACCES ? std::strerror(errno) : "it is no address of this machine")
          .fix("choose another --port or --host");
    }
    ::listen(svr_sock_, kMaxConnections);
  }
  ~Implementation() override { close_listener(); }

  std::pair<std::string, int> address() const {
    std::pair<std::string, int> address;
    httplib::detail::get_local_ip_and_port(svr_sock_, address.first, address.second);
    return address;
  }

  void run(const Answerer& handler) {
    route_to(handler);
    std::list<std::future<void>> connections;
    const auto accept_one = [&](int milliseconds) {
      pollfd listener{svr_sock_, POLLIN};
      const int socket =
          poll(&listener, 1, milliseconds) > 0 ? accept4(svr_sock_, nullptr, nullptr, SOCK_CLOEXEC) : -1;
      std::erase_if(connections, [](const std::future<void>& one) {
        return one.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
      });
      if (socket < 0) {
        if (listener.revents != 0)
          std::this_thread::sleep_for(std::chrono::milliseconds(10));  // No descriptor is free.
        return false;
      }
      try {
        if (std::ssize(connections) >= kMaxConnections)
          throw std::system_error(EAGAIN, std::generic_category());
        connections.push_back(std::async(std::launch::async, [this, socket] { converse(socket); }));
      } catch (const std::system_error&) {
        turn_away(socket);
      }
      return true;
    };
    while (!stop_requested()) accept_one(100);
    // Those in the backlog believe that they have been accepted.
    for (int left = kMaxConnections; left > 0 && accept_one(0);) --left;
    close_listener();
  }

 private:
  void close_listener() {
    if (const int listener = svr_sock_.exchange(INVALID_SOCKET); listener != INVALID_SOCKET) close(listener);
  }

  void route_to(const Answerer& handler) {
    const auto request_of = [](const httplib::Request& given) {
      return Request{given.method, given.path, given.params, [&given](const char* name) {
                       return given.has_header(name) ? std::optional(given.get_header_value(name))
                                                     : std::nullopt;
                     }};
    };
    set_pre_routing_handler([=](const httplib::Request& given, httplib::Response& response) {
      if (given.method == "POST") return HandlerResponse::Unhandled;
      send_as(response, reply_to(request_of(given), handler));
      return HandlerResponse::Handled;
    });
    Post(R"([\s\S]*)", [=, this](const httplib::Request& given, httplib::Response& response,
                                 const httplib::ContentReader& content) {
      BodyReader reader(held_bytes_);
      Request request = request_of(given);
      request.read_body = [&] { return reader.read(given, content); };
      send_as(response, reply_to(request, handler));
    });
    set_error_handler([](const httplib::Request&, httplib::Response& response) {
      if (!response.body.empty()) return HandlerResponse::Unhandled;
      send_as(response, current_client->is_late()
                            ? error_reply(408, too_slow().what())
                            : error_reply(response.status,
                                          "request: is not HTTP/1.1 within the limits\n  fix: check its "
                                          "first line and its headers"));
      return HandlerResponse::Handled;
    });
    set_post_routing_handler([](const httplib::Request&, httplib::Response& response) {
      current_client->begin_reply(response.status >= 400);
    });
    set_default_headers({{"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}});
    set_payload_max_length(2 * kMaxBodyBytes);  // BodyReader's limit comes first, and explains itself.
    set_keep_alive_timeout(static_cast<time_t>(kPatienceSeconds));
    set_keep_alive_max_count(INT32_MAX);
  }

  void converse(int socket) {
    httplib::set_socket_opt(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    ClientStream client(socket);
    current_client = &client;
    const auto without_ranges = [](httplib::Request& request) { request.ranges.clear(); };
    for (bool is_last = false; !is_last && !client.has_failed() && client.await_request();) {
      is_last = stop_requested();
      if (!process_request(client, "", 0, "", 0, is_last, is_last, without_ranges)) break;
    }
  }

  std::atomic<int64_t> held_bytes_ = 0;
};

HttpServer::HttpServer(const std::string& host, int port)
    : implementation_(std::make_unique<Implementation>(host, port)) {}
HttpServer::~HttpServer() = default;

int HttpServer::port() const { return implementation_->address().second; }

bool HttpServer::is_on_loopback() const {
  const std::string address = implementation_->address().first;
  return address.starts_with("127.") || address == "::1";
}

void HttpServer::run(const Answerer& handler) { implementation_->run(handler); }

}  // namespace gradus::serve
