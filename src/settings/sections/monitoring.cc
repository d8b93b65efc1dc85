#include "base/text.h"
#include "settings/sections/sections.h"

namespace gradus {
namespace {

/// Exactly as written. An empty one stands for none.
SettingType text(const std::string& allowed, bool (*is_allowed)(const std::string&)) {
  return {allowed,
          {{"type", "string"}},
          [=](const Yaml& given, const std::string&) -> std::optional<Json> {
            if (given.kind != Yaml::Kind::scalar) return std::nullopt;
            if (given.text.empty()) return std::optional<Json>(std::in_place, nullptr);
            return is_allowed(given.text) ? std::optional<Json>(given.text) : std::nullopt;
          },
          true};
}

SettingType line() {
  return text("one line of text", [](const std::string& given) { return printable(given) == given; });
}

/// One that is refused may hold a password, so the error does not repeat it.
SettingType address() {
  SettingType type = text("an address such as https://example.org/api", [](const std::string& given) {
    const std::string lower = lower_case(given);
    return (lower.starts_with("http://") || lower.starts_with("https://")) && printable(given) == given &&
           given.find_first_of("@?# ") == std::string::npos;
  });
  type.read = [read = type.read](const Yaml& given, const std::string& place) {
    if (std::optional<Json> value = read(given, place)) return value;
    throw Error(place, "is not an http:// or https:// address without a user, a password and a query")
        .fix("give one such as https://example.org/api, and the credentials in their own settings");
  };
  return type;
}

}  // namespace

std::vector<Setting> monitoring_settings(SettingValues& config) {
  using namespace setting_type;
  using enum SettingKind;
  constexpr bool kSecret = true;
  return {
      {"title", config.title, line(), nullptr, operational, "What the monitoring server calls the run."},
      {"description", config.description,
       text("text", [](const std::string& given) { return is_utf8(given); }), nullptr, operational,
       "What it says about the run."},

      {"server.url", config.server.url, address(), nullptr, operational,
       "The monitoring server that the run reports to. By default nothing is sent."},
      {"server.user", config.server.user, line(), nullptr, operational,
       "For HTTP Basic authentication. It is never saved.", kSecret},
      {"server.password", config.server.password, line(), nullptr, operational,
       "That user's password. It is never saved.", kSecret},
      {"server.token", config.server.token, line(), nullptr, operational,
       "A bearer token, in place of both. It is never saved.", kSecret},
      {"server.id", config.server.id, line(), nullptr, operational,
       "The server's id of the run. By default it assigns one."},
      {"server.upload", config.server.upload, flag(), false, operational, "Whether to send it the export."},
      {"server.timeout_seconds", config.server.timeout_seconds, number({.least = 0.1, .most = 86400}), 10.0,
       operational, "How long a call may take, or an upload stall."},

      {"wandb.enabled", config.wandb.enabled, flag(), false, operational,
       "Whether to report to Weights & Biases, through its Python client and with that client's login."},
      {"wandb.project", config.wandb.project, line(), nullptr, operational,
       "The project there. By default the client chooses."},
      {"wandb.run_name", config.wandb.run_name, line(), nullptr, operational,
       "The run's name there. By default the service chooses."},
      {"wandb.python", config.wandb.python, path(), "python3", operational,
       "A Python that has the wandb package."},
  };
}

}  // namespace gradus
