#include "train/search/search_settings.h"

#include "base/table.h"
#include "settings/budget.h"
#include "train/step/optimizer.h"

namespace gradus {
namespace {

constexpr double kLeastRate = 1e-7;

void refuse_if(bool condition, const Settings& settings, std::string_view name, std::string_view fix) {
  if (condition) throw error(settings.place(name), "does not go with a search").fix(fix);
}

void resolve_target(Settings& settings) {
  const std::optional<Budget> target =
      Budget::parse(settings.find<std::string>("search.target").value_or(""));
  if (!target) return;
  if (settings.is_given("search.cost") && settings.get("search.cost") != target->measure) {
    throw error(settings.place("search.target"), "is a budget of {}, but search.cost is {}", target->measure,
                settings.get<std::string>("search.cost"))
        .fix("set search.cost to " + target->measure);
  }
  settings.set("search.cost", target->measure);
}

}  // namespace

bool is_search(const Settings& settings) { return settings.get<bool>("search.enabled"); }

void resolve_search(Settings& settings) {
  refuse_if(!settings.get("model.architecture").is_null(), settings, "model.architecture",
            "train it with `gradus train`, and with search.enabled false");
  refuse_if(settings.get("model.algebra") != "real", settings, "model.algebra", "search with real numbers");
  refuse_if(settings.get("schedule.name") == "plateau" || settings.get("schedule.name") == "lr_finder",
            settings, "schedule.name", "leave it out, for a cosine");
  resolve_target(settings);

  const auto adopt = [&](const char* name, const Json& value) {
    if (!settings.is_given(name)) settings.set(name, value);
  };
  adopt("num_epochs", 90);
  adopt("loss.l2_penalty", 1e-4);
  if (settings.get("optimizer.name") == "sgd") adopt("optimizer.learning_rate", 0.05);
  if (settings.is_given("schedule.name")) return;
  adopt("schedule.name", "warmup_cosine");
  adopt("schedule.interval", "epoch");
  adopt("schedule.final_learning_rate", settings.get<double>("optimizer.learning_rate") / 100);
  adopt("schedule.min_learning_rate", kLeastRate);
}

Settings architecture_settings(const Settings& settings) {
  constexpr std::string_view kSection = "search.";
  Settings own;
  for (const Setting& setting : setting_table()) {
    if (setting.name.starts_with("search.optimizer."))
      own.set(setting.name.substr(kSection.size()), settings.get(setting.name));
  }
  resolve_optimizer(own);
  own.set("schedule.name", "warmup_cosine");
  own.set("schedule.final_learning_rate", 1e-6 * own.get<double>("optimizer.learning_rate"));
  own.set("schedule.min_learning_rate", kLeastRate);
  return own;
}

std::vector<std::string> unread_search_settings(const Settings& settings) {
  const auto is_set = [&](std::string_view name) {
    return settings.get(name) != find_named(setting_table(), name)->fallback;
  };
  if (!is_search(settings)) {
    if (!is_set("search.target") || is_set("model.architecture")) return {};
    return {"search.target has no effect on training; `gradus search` reads it"};
  }
  std::vector<std::string> notes;
  for (const char* name : {"early_stopping.patience", "ema.decay", "tensorboard.histograms", "export.dir",
                           "export.tensorrt_precision", "server.url", "wandb.enabled"}) {
    if (is_set(name)) notes.push_back(fmt::format("{} has no effect on a search", name));
  }
  if (is_set("search.latency_table") && settings.get("search.cost") != "latency")
    notes.emplace_back("search.latency_table has no effect unless search.cost is latency");
  return notes;
}

}  // namespace gradus
