#pragma once

#include "serve/batcher.h"
#include "serve/http_server.h"

namespace gradus::serve {

struct ServiceOptions {
  std::string name;     ///< The model's, in the inference protocol.
  std::string version;  ///< Of gradus.
  std::optional<std::string> token;
  /// Whether a request must name this machine as its host. A web page cannot then reach the server by having
  /// its own host name resolve to loopback.
  bool is_local_only = true;
};

/// What the server answers: the page, /predict, and the Open Inference Protocol.
class Service {
 public:
  Service(Predictor& predictor, ServiceOptions options);

  /// Several threads call it at once. It throws an Error for a request that it refuses.
  Reply answer(const Request& request);

 private:
  bool is_authorized(const Request& request) const;
  Reply answer_for_model(const Request& request, const std::string& name, const std::string& action);
  Reply predict(const Request& request);
  Reply infer(const Request& request);

  Predictor& predictor_;
  ServiceOptions options_;
  Batcher batcher_;
};

}  // namespace gradus::serve
