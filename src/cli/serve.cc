#include <algorithm>

#include "base/machine.h"
#include "base/messages.h"
#include "base/signals.h"
#include "base/text.h"
#include "cli/commands.h"
#include "serve/service.h"
#include "train/resolve/resolve.h"

namespace gradus {
namespace {

constexpr const char* kTokenVariable = "GRADUS_SERVE_TOKEN";

/// An empty one is more likely a secret that has gone missing than a wish for none.
std::optional<std::string> token_from_environment() {
  const char* given = std::getenv(kTokenVariable);  // NOLINT(concurrency-mt-unsafe): no thread runs yet.
  if (given == nullptr) return std::nullopt;
  std::string token(trim(given));
  if (!token.empty() &&
      std::ranges::all_of(token, [](char letter) { return letter >= ' ' && letter <= '~'; }))
    return token;
  throw error(kTokenVariable, "is empty, or has characters that a header cannot carry")
      .fix("set it to the output of `openssl rand -hex 32`, or unset it");
}

int take_port(Arguments& arguments) {
  const std::string given = arguments.take_value("port").value_or("8000");
  const int64_t port = parse_integer(given).value_or(-1);
  if (port >= 0 && port <= UINT16_MAX) return static_cast<int>(port);
  throw error("--port", "\"{}\" is not allowed", printable(given))
      .fix("give a number up to 65535, or 0 for any free port");
}

std::string take_model_name(Arguments& arguments) {
  std::string name = arguments.take_value("name").value_or("model");
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  if (!name.empty() && name.size() <= 100 && name[0] != '.' && std::ranges::all_of(name, is_plain))
    return name;
  throw error("--name", "\"{:.80}\" cannot be part of a URL", printable(name))
      .fix("give up to 100 letters, digits, dots, - and _");
}

}  // namespace

void serve_command(Arguments& arguments) {
  outlive_stdout_reader();
  const std::string host = arguments.take_value("host").value_or("127.0.0.1");
  const int port = take_port(arguments);
  const bool is_open = arguments.take_switch("allow-unauthenticated");
  serve::ServiceOptions options{take_model_name(arguments), std::string(version()), token_from_environment()};
  options.is_local_only = !options.token && !is_open;
  const std::string use = arguments.take_value("use").value_or(kDefaultUse);
  SavedModel model = open_model(arguments.expect_word("MODEL"), use);
  Settings settings = take_settings(arguments, settings_of(model.file)).finish();

  serve::HttpServer server(host, port);
  if (options.is_local_only && !server.is_on_loopback()) {
    throw error("--host", "other machines can reach \"{}\", and there is no token", printable(host))
        .fix(fmt::format("set {}; or, to let anyone use the model, add --allow-unauthenticated",
                         kTokenVariable));
  }
  Predictor predictor(std::move(model), std::move(settings));
  keep_heap_steady();
  serve::Service service(predictor, options);

  const DeferredSignals deferred;
  const std::string url = fmt::format(
      "http://{}:{}", host.find(':') == std::string::npos ? host : "[" + host + "]", server.port());
  print_line(fmt::format("serving: {}/ as \"{}\", {}", url, options.name,
                         options.token ? "to those with the token" : "without a token"));
  print_line(fmt::format("try: curl {}-F file=@PICTURE {}/predict",
                         options.token ? "-H \"Authorization: Bearer $GRADUS_SERVE_TOKEN\" " : "", url));
  server.run([&](const serve::Request& request) { return service.answer(request); });
  print_line("stopped: every request that had begun is answered");
}

}  // namespace gradus
