#include "train/observers/server_reporter.h"

#include <utility>

#include "base/messages.h"
#include "base/text.h"
#include "formats/archive.h"
#include "formats/json_reader.h"
#include "train/setup/model.h"

namespace gradus {
namespace {

constexpr size_t kLongestReply = 1 << 16;
constexpr size_t kLongestId = 256;

/// Empty unless the value is a whole number, or a string that can name a run in an address.
std::string as_id(const Json& value) {
  if (value.is_number_integer()) return value.dump();
  const std::string id = value.is_string() ? value.get<std::string>() : "";
  return id.size() > kLongestId || id == "." || id == ".." ? "" : id;
}

/// What this server called the run when it began.
std::string saved_id(const fs::path& file, const std::string& url) {
  if (!path_exists(file)) return "";
  const Json saved = parse_json(read_file(file));
  return saved.is_object() && saved.value("url", Json()) == url ? as_id(saved.value("id", Json())) : "";
}

Json registration(const RunConfig& config, Json args) {
  for (const char* key : {"title", "description"}) args.erase(key);
  return {{"args", args}, {"description", config.description}, {"title", config.title}, {"git_tag", ""}};
}

/// Why the call did not succeed, or nothing if it did.
std::string failure_of(const HttpResponse& response) {
  if (response.outcome != HttpResponse::Outcome::done) return response.failure;
  return response.status / 100 == 2 ? "" : fmt::format("the server answered {}", response.status);
}

}  // namespace

ServerReporter::ServerReporter(RunFiles files, const Experiment& experiment, const Json& described)
    : EpochObserver(experiment),
      config_(experiment.config),
      files_(std::move(files)),
      url_(config_.server.url),
      id_(config_.server.id) {
  const bool has_login = !config_.server.user.empty() || !config_.server.token.empty();
  if (url_.empty() && (has_login || !config_.server.password.empty() || config_.server.upload))
    print_warning("server.url is not set, so nothing is sent to a monitoring server",
                  "set it, or leave the other server settings out");
  if (url_.empty()) return;
  if (!has_login) {
    print_warning("neither server.user nor server.token is set, so nothing is sent to the monitoring server",
                  "set one of them");
    return;
  }
  if (config_.server.password.empty() && config_.server.token.empty())
    print_warning("server.password is not set, so the monitoring server gets no figures",
                  "set it, or server.token");
  while (url_.ends_with('/')) url_.pop_back();
  if (id_.empty()) id_ = saved_id(files_.server_id(), url_);

  const Programs& programs = experiment.programs;
  const Json size{{"n_flops", census_of(config_, experiment.train_loader.image()).flops},
                  {"n_params", programs.parameters - programs.frozen_parameters}};
  outbox_.emplace([](std::string_view failure) {
    print_warning(fmt::format("monitoring server: {}", failure),
                  "check server.url and the login; metrics.jsonl has all the figures");
  });
  if (id_.empty()) outbox_->post([this, body = registration(config_, described)] { register_run(body); });
  outbox_->post([this, size] { put("the model's size", "model_info", size); });
}

void ServerReporter::on_epoch(int64_t epoch, const Json& metrics) {
  if (!outbox_) return;
  Json values = Json::array();
  for (const auto& [name, value] : metrics.items()) values.push_back({{"value", value}, {"name", name}});
  outbox_->post(
      [this, epoch, values] { put("an epoch's figures", "metric", {{"epoch", epoch}, {"values", values}}); });
}

void ServerReporter::throw_if_refused() const {
  if (!is_refused_) return;
  throw error(config_.place("server.url"), "{} does not accept the credentials (401)", url_)
      .fix("correct server.token, or server.user and server.password; the run goes on from its checkpoint");
}

void ServerReporter::finish(const std::vector<fs::path>& exported) {
  if (!outbox_) return;
  if (const int64_t dropped = outbox_->drain(config_.server.timeout_seconds); dropped > 0)
    print_warning(
        fmt::format("monitoring server: it is too slow, so its last {} reports are not sent", dropped),
        "raise server.timeout_seconds");
  if (config_.server.upload && !exported.empty()) outbox_->post([this, exported] { upload(exported); });
  outbox_->wait();
  throw_if_refused();
}

void ServerReporter::register_run(const Json& body) {
  std::string reply;
  HttpRequest request = request_to("POST", "/training");
  request.json = body.dump();
  request.receive = [&](std::string_view chunk) { return reply.append(chunk).size() <= kLongestReply; };
  const HttpResponse response = perform(request);
  is_refused_ = response.status == 401;
  if (is_refused_) return;
  const std::string failure = failure_of(response);
  if (failure.empty()) id_ = as_id(parse_json(reply));
  if (id_.empty()) {
    throw std::runtime_error(fmt::format("the registration failed ({}), so the run is not reported",
                                         failure.empty() ? "the answer is no id" : failure));
  }
  write_file(files_.server_id(), Json{{"url", url_}, {"id", id_}}.dump() + "\n");
}

void ServerReporter::put(std::string_view what, std::string_view route, const Json& body) {
  if (!may_report()) return;
  HttpRequest request = request_to("PUT", fmt::format("/training/{}/{}", route, percent_encoded(id_)));
  request.json = body.dump();
  send(what, request);
}

void ServerReporter::upload(const std::vector<fs::path>& exported) {
  if (!may_report()) return;
  const fs::path archive = files_.folder / ".upload.tar.gz";
  const std::unique_ptr<const fs::path, void (*)(const fs::path*)> remover(&archive,
                                                                           [](const fs::path* path) {
                                                                             std::error_code ignored;
                                                                             fs::remove(*path, ignored);
                                                                           });
  pack_files(files_.export_folder(), exported, archive);
  HttpRequest request = request_to("POST", "/training/upload_saved_model/" + percent_encoded(id_));
  request.file = {"file_to_upload", "model.tar.gz", archive.string()};
  send("the export", request);
}

HttpRequest ServerReporter::request_to(std::string_view method, const std::string& route) const {
  return {.url = url_ + route,
          .token = config_.server.token,
          .receive = [](std::string_view) { return true; },
          .method = std::string(method),
          .user = config_.server.user,
          .password = config_.server.password,
          .timeout_seconds = config_.server.timeout_seconds,
          .is_cancelled = [outbox = outbox_ ? &*outbox_
                                            : nullptr] { return outbox != nullptr && outbox->is_closing(); }};
}

bool ServerReporter::may_report() const {
  return !id_.empty() && !(config_.server.token.empty() && config_.server.password.empty());
}

/// A failure that repeats is told once.
void ServerReporter::send(std::string_view what, const HttpRequest& request) {
  const std::string failure = failure_of(perform(request));
  const std::string warning = failure.empty() ? "" : fmt::format("could not send {} ({})", what, failure);
  if (std::exchange(last_warning_, warning) != warning && !warning.empty()) throw std::runtime_error(warning);
}

}  // namespace gradus
