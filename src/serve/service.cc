#include "serve/service.h"

#include <regex>

#include "base/digest.h"
#include "base/shape.h"
#include "base/text.h"
#include "formats/base64.h"
#include "formats/images/picture_file.h"
#include "serve/inference_protocol.h"
#include "serve/limits.h"
#include "train/inference/prediction_writer.h"
#include "train/report/heat_map.h"

namespace gradus::serve {
namespace {

constexpr size_t kLongestPath = 256;

Reply page() {
  return {
      .body =
#include "serve/page.inc"
          ,
      .content_type = "text/html; charset=utf-8",
      .headers = {
          {"Content-Security-Policy",
           "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:; "
           "connect-src 'self'; form-action 'none'; frame-ancestors 'none'"}}};
}

void expect_method(const Request& request, std::string_view method) {
  if (request.method == method || (method == "GET" && request.method == "HEAD")) return;
  throw Refusal(
      405,
      error(printable(request.path), "does not take {}", request.method).fix(fmt::format("use {}", method)));
}

void expect_local_host(const Request& request) {
  static const std::regex kLocal(R"((https?://)?(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?)",
                                 std::regex::icase);
  for (const char* header : {"Host", "Origin"}) {
    const std::string host = request.header(header).value_or("localhost").substr(0, kLongestPath);
    if (std::regex_match(host, kLocal)) continue;
    throw Refusal(
        403, error(header, "\"{}\" is no name for loopback", printable(host))
                 .fix("use localhost; behind a proxy, set GRADUS_SERVE_TOKEN or --allow-unauthenticated"));
  }
}

/// It reads only their headers. A file without a sound one gets its error from the Predictor.
void expect_within_limits(const std::vector<EncodedPicture>& pictures) {
  if (std::ssize(pictures) > kMaxRequestPictures)
    throw Refusal(
        413,
        error("request", "has over {} pictures", kMaxRequestPictures).fix("send them in several requests"));
  for (const auto& [name, bytes] : pictures) {
    PictureFile file;
    try {
      file.open(bytes, name);
    } catch (const Error&) {
      continue;
    }
    if (file.height() * file.width() > kMaxServedPixels) {
      throw Refusal(413, error(name, "has {} x {} pixels, and the server takes {}", file.height(),
                               file.width(), with_commas(kMaxServedPixels))
                             .fix("send it at a smaller size"));
    }
  }
}

struct PredictQuery {
  explicit PredictQuery(const Request& request) {
    for (const auto& [key, value] : request.query) {
      if (key == "top") {
        top = parse_integer(value).value_or(0);
        if (top < 1)
          throw error(key, "\"{:.80}\" is not allowed", printable(value)).fix("give a whole number from 1");
      } else if (key == "min_confidence") {
        min_confidence = parse_confidence(value, key);
      } else if (key == "heatmap") {
        wants_heat_map = value != "0" && value != "false";
      } else {
        throw error("/predict", "has no parameter \"{:.80}\"", printable(key))
            .fix("use top, min_confidence or heatmap");
      }
    }
  }

  std::optional<int64_t> top;
  std::optional<double> min_confidence;
  bool wants_heat_map = false;
};

}  // namespace

Service::Service(Predictor& predictor, ServiceOptions options)
    : predictor_(predictor), options_(std::move(options)), batcher_(predictor) {}

// Comparing digests takes a time that tells nothing of the token.
bool Service::is_authorized(const Request& request) const {
  if (!options_.token) return true;
  const std::string given = request.header("Authorization").value_or("");
  constexpr std::string_view kScheme = "bearer ";
  return lower_case(given).starts_with(kScheme) &&
         sha256(trim(std::string_view(given).substr(kScheme.size()))) == sha256(*options_.token);
}

Reply Service::answer(const Request& request) {
  if (options_.is_local_only) expect_local_host(request);
  const std::string path = request.path.substr(0, kLongestPath);
  if (!is_authorized(request)) {
    // The page holds nothing of the model, and asks for the token.
    Reply reply =
        path == "/"
            ? page()
            : error_reply(401,
                          "request: lacks the server's token\n  fix: send it as Authorization: Bearer TOKEN");
    reply.status = 401;
    reply.headers["WWW-Authenticate"] = "Bearer";
    return reply;
  }
  if (path == "/predict") return predict(request);
  static const std::regex kModel("/v2/models/([^/]+)(?:/versions/1)?(|/ready|/infer)");
  if (std::smatch parts; std::regex_match(path, parts, kModel))
    return answer_for_model(request, parts[1], parts[2]);

  Reply reply;
  if (path == "/") reply = page();
  if (path == "/v2/health/live") reply.body = R"({"live":true})";
  if (path == "/v2/health/ready") reply.body = R"({"ready":true})";
  if (path == "/v2")
    reply.body = Json{{"name", "gradus"},
                      {"version", options_.version},
                      {"extensions", Json::array({"binary_tensor_data"})}}
                     .dump();
  if (reply.body.empty())
    throw Refusal(404, error(printable(path), "is not here")
                           .fix(fmt::format("use /, /predict or /v2/models/{}/infer", options_.name)));
  expect_method(request, "GET");
  return reply;
}

Reply Service::answer_for_model(const Request& request, const std::string& name, const std::string& action) {
  if (name != options_.name)
    throw Refusal(404, error(printable(name), "is no model of this server")
                           .fix(fmt::format("ask for \"{}\"", options_.name)));
  expect_method(request, action == "/infer" ? "POST" : "GET");
  if (action == "/infer") return infer(request);
  if (action == "/ready") return {Json{{"name", name}, {"ready", true}}.dump()};
  return {write_model_metadata(name, predictor_.config().image, predictor_.classes())};
}

Reply Service::predict(const Request& request) {
  expect_method(request, "POST");
  const PredictQuery query(request);
  std::vector<Upload> uploads = request.read_body();
  // Beside its files, a form may have other fields, such as its button.
  const auto is_field = [](const Upload& upload) { return upload.file_name.empty(); };
  if (!std::ranges::all_of(uploads, is_field)) std::erase_if(uploads, is_field);
  if (uploads.empty())
    throw error("request", "has no picture").fix("send one as the body, or as a file of a form");

  Batcher::Job job;
  for (const Upload& upload : uploads)
    job.pictures.push_back({is_field(upload) ? "picture" : upload.file_name, upload.bytes});
  expect_within_limits(job.pictures);
  const PredictionWriter writer(predictor_, query.top, query.min_confidence);
  std::vector<std::string> lines(uploads.size());
  Reply reply{.content_type = lines.size() == 1 ? "application/json" : "application/x-ndjson"};
  job.take = [&](int64_t position, const Prediction& prediction) {
    std::optional<HeatMap> heat_map;
    if (!prediction.fault.empty()) {
      reply.status = 400;
    } else if (query.wants_heat_map) {
      const Tensor evidence = predictor_.evidence_of(prediction);
      heat_map = {
          "data:image/png;base64," + to_base64(draw_heat_map(prediction, evidence, predictor_.config())),
          evidence};
    }
    lines[position] = writer.as_json(job.pictures[position].name, prediction, heat_map) + "\n";
  };
  batcher_.run(job);
  reply.body = join(lines, "");
  return reply;
}

Reply Service::infer(const Request& request) {
  const Shape& image = predictor_.config().image;
  const InferRequest given = [&] {
    const std::vector<Upload> uploads = request.read_body();
    return read_infer_request(uploads.size() == 1 ? std::string_view(uploads[0].bytes) : "",
                              request.header(kJsonLengthHeader), image);
  }();

  Batcher::Job job;
  for (const std::string& bytes : given.pictures)
    job.pictures.push_back({fmt::format("picture {}", job.size()), bytes});
  for (int64_t i = 0; !given.pixels.empty() && i < given.count; ++i)
    job.pixels.push_back(std::span(given.pixels).subspan(i * element_count(image), element_count(image)));
  expect_within_limits(job.pictures);
  const int64_t classes = std::ssize(predictor_.classes());
  std::vector<float> probabilities(given.count * classes);
  std::string fault;
  job.take = [&](int64_t position, const Prediction& prediction) {
    if (fault.empty()) fault = prediction.fault;
    std::ranges::transform(prediction.probabilities, &probabilities[position * classes],
                           [](double share) { return static_cast<float>(share); });
  };
  batcher_.run(job);
  if (!fault.empty()) return error_reply(400, fault + "\n  fix: repair it, or leave it out");

  InferReply written = write_infer_reply(given, options_.name, probabilities);
  if (!written.json_length) return {std::move(written.body)};
  return {std::move(written.body),
          "application/octet-stream",
          200,
          {{kJsonLengthHeader, std::to_string(*written.json_length)}}};
}

}  // namespace gradus::serve
