#include <algorithm>
#include <cmath>

#include "formats/json_reader.h"
#include "serve/inference_protocol.h"
#include "serve/limits.h"
#include "targets.h"

namespace gradus {
namespace {

/// The input is the header with the JSON's length, a "|", and the body. An empty header stands for none, and
/// "?" for the place of the body's own "|", so that mutations of the JSON keep their tensors.
void fuzz_infer(std::string_view input) {
  const Shape image{2, 1, 3};
  std::optional<std::string> length(take_part(input));
  std::string body(input);
  if (const size_t end = body.find('|'); length == "?" && end != std::string::npos) {
    length = std::to_string(end);
    body.erase(end, 1);
  }
  if (length == "") length.reset();
  const serve::InferRequest request = serve::read_infer_request(body, length, image);
  expect(request.count >= 1 && request.count <= serve::kMaxRequestPictures, "the count is within its limits");
  expect(request.pictures.empty() ? std::ssize(request.pixels) == request.count * element_count(image)
                                  : std::ssize(request.pictures) == request.count && request.pixels.empty(),
         "there is an input for each");
  expect(std::ranges::all_of(request.pixels, [](float pixel) { return std::isfinite(pixel); }),
         "pixels are finite");
  const serve::InferReply reply =
      serve::write_infer_reply(request, "model", std::vector<float>(2 * request.count));
  expect(parse_json(reply.body.substr(0, reply.json_length.value_or(std::ssize(reply.body)))).is_object(),
         "the reply is JSON");
}

Seeds infer_seeds() {
  using std::string_literals::operator""s;
  const std::string pictures = R"({"inputs":[{"name":"picture","datatype":"BYTES",)";
  const std::string image = R"({"inputs":[{"name":"image","datatype":"FP32","shape":[1,3,2,1],)";
  const std::string outputs = R"("outputs":[{"name":"probabilities","parameters":{"binary_data":true}}]})";
  return {"|" + pictures + R"("shape":[2,1],"data":[["YQ=="],["YWJj"]]}],"id":"a"})",
          "|" + image + R"("data":[0,0.5,1,1e-3,-2,7]}],)" + outputs,
          "?|" + pictures + R"("shape":[2],"parameters":{"binary_data_size":11}}],)" + outputs +
              "|\1\0\0\0x\2\0\0\0yz"s,
          "?|" + image +
              R"("parameters":{"binary_data_size":24}}],"parameters":{"binary_data_output":true}}|)" +
              std::string(24, '0'),
          "2|{}"};
}

}  // namespace

std::vector<Target> request_targets() { return {{"infer", fuzz_infer, infer_seeds}}; }

}  // namespace gradus
