#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gradus/tensor.h"

// The bodies of the Open Inference Protocol, version 2, with Triton's extension for binary tensors.
namespace gradus::serve {

/// The header that gives the length of a body's JSON, where tensors follow it.
inline constexpr const char* kJsonLengthHeader = "Inference-Header-Content-Length";

/// It has either pictures or pixels.
struct InferRequest {
  std::optional<std::string> id;
  int64_t count = 0;
  std::vector<std::string> pictures;  ///< Encoded files.
  std::vector<float> pixels;          ///< [count, C, H, W], all finite.
  bool wants_binary = false;
};

/// `json_length` is the header's text, if there is one, and `image` is the model's [H, W, C]. Throws an
/// Error.
InferRequest read_infer_request(std::string_view body, const std::optional<std::string>& json_length,
                                const Shape& image);

struct InferReply {
  std::string body;
  std::optional<int64_t> json_length;
};
/// The probabilities are [count, classes].
InferReply write_infer_reply(const InferRequest& request, const std::string& model,
                             std::span<const float> probabilities);

std::string write_model_metadata(const std::string& model, const Shape& image,
                                 const std::vector<std::string>& classes);

}  // namespace gradus::serve
