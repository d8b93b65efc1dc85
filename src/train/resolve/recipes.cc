#include <algorithm>

#include "base/table.h"
#include "models/models.h"
#include "optim/catalog.h"
#include "settings/budget.h"
#include "settings/reader.h"
#include "settings/unread.h"
#include "train/resolve/steps.h"
#include "train/setup/model.h"

namespace gradus {
namespace {

/// A recipe is a list of these, each of which sees what the earlier ones have set.
struct Defaults {
  Json values;  ///< They replace the table's defaults, and never what the user gave.
  Json when = Json::object();
  Json unless = Json::object();
  std::vector<std::string_view> unless_given;
};

void apply_recipe(const std::vector<Defaults>& recipe, Settings& settings) {
  const auto holds = [&](const auto& item) { return settings.get(item.key()) == item.value(); };
  for (const auto& [values, when, unless, unless_given] : recipe) {
    if (!std::ranges::all_of(when.items(), holds) || std::ranges::any_of(unless.items(), holds) ||
        std::ranges::any_of(unless_given, [&](std::string_view name) { return settings.is_given(name); }))
      continue;
    for (const auto& [name, value] : values.items()) {
      if (!settings.is_given(name)) settings.set(name, value);
    }
  }
}

std::vector<Defaults> fine_tuning_recipe(double rate) {
  const Json adamw{{"optimizer.name", "adamw"}};
  return {
      {.values = {{"num_epochs", 5}, {"optimizer.name", "adamw"}, {"schedule.name", "warmup_cosine"}}},
      {.values = {{"schedule.warmup_epochs", 1.0}}, .when = {{"schedule.name", "warmup_cosine"}}},
      {.values = {{"optimizer.learning_rate", rate}, {"optimizer.weight_decay", 0.01}}, .when = adamw},
      // If the user sets model.norm_group, batch norm stays unfrozen and batch_size keeps its default.
      {.values = {{"batch_size", 16}}, .unless_given = {"model.norm_group"}},
      {.values = {{"model.freeze_statistics", true}}, .when = adamw, .unless_given = {"model.norm_group"}},
  };
}

constexpr int64_t kScratchNewtonSchulzSteps = 3;

/// docs/performance.md has the runs that chose it.
std::vector<Defaults> scratch_recipe(bool affords_muon, bool is_transformer) {
  const Json muon{{"optimizer.name", "muon"},
                  {"optimizer.learning_rate", is_transformer ? 0.003 : 0.01},
                  {"optimizer.newton_schulz_steps", kScratchNewtonSchulzSteps}};
  const Json adamw{{"optimizer.name", "adamw"}, {"optimizer.learning_rate", is_transformer ? 0.001 : 0.003}};
  return {{.values = affords_muon ? muon : adamw},
          {.values = {{"optimizer.weight_decay", 0.05},
                      {"optimizer.decayed", "kernels"},
                      {"schedule.name", "one_cycle"}}}};
}

std::vector<Defaults> search_recipe() {
  return {
      {.values = {{"num_epochs", 90}, {"loss.l2_penalty", 1e-4}}},
      {.values = {{"optimizer.learning_rate", 0.05}}, .when = {{"optimizer.name", "sgd"}}},
      {.values = {{"schedule.name", "warmup_cosine"},
                  {"schedule.interval", "epoch"},
                  {"schedule.min_learning_rate", 1e-7}},
       .unless_given = {"schedule.name"}},
  };
}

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

std::string chosen_recipe(const Settings& settings, const Dataset& data) {
  if (settings.get("recipe") != "auto") return settings.get<std::string>("recipe");
  const Settings usual;
  const auto is_set = [&](const char* name) { return settings.get(name) != usual.get(name); };
  const auto own_network = {"model.weights", "model.name",    "model.architecture",
                            "model.factor",  "model.algebra", "search.enabled"};
  const bool is_users_pictures = data.train.read && path_exists(settings.get<std::string>("data.source"));
  if (settings.own_model || std::ranges::any_of(own_network, is_set) || !is_users_pictures)
    return implied_recipe(settings);
  return gradient_settings_given(settings).empty() ? "probe" : "finetune";
}

void apply_probe_recipe(Settings& settings) {
  apply_recipe({{.values = {{"batch_size", 16}, {"data.val_fraction", 0.0}}}}, settings);
}

void apply_fine_tuning_recipe(Settings& settings) {
  const Model* model = find_named(models(), settings.find<std::string>("model.name").value_or(""));
  apply_recipe(fine_tuning_recipe(model == nullptr ? Model().fine_tuning_rate : model->fine_tuning_rate),
               settings);
}

double muon_flops_per_example(const RunConfig& config, const Census& census, int64_t newton_schulz_steps) {
  double flops = 0;
  for (const Assembly::Layer& layer : census.layers) {
    if (layer.parameters == 0) continue;
    const auto outputs = static_cast<double>(layer.output.back());
    const double inputs = static_cast<double>(layer.parameters) / outputs;
    const double shorter = std::min(inputs, outputs);
    flops += shorter * shorter * (4 * std::max(inputs, outputs) + 2 * shorter);
  }
  return flops * static_cast<double>(newton_schulz_steps) /
         static_cast<double>(config.batch_size * config.gradient_accumulation_steps);
}

void apply_scratch_recipe(Settings& settings, const Dataset& data, const Shape& image) {
  const bool has_colour_pictures = data.image[2] == 3 && (data.train.read || data.has_photo_arrays);
  const bool chooses_updates = std::ranges::any_of(setting_table(), [&](const Setting& setting) {
    return (setting.name.starts_with("optimizer.") || setting.name.starts_with("schedule.")) &&
           settings.is_given(setting.name);
  });
  if (!has_colour_pictures || chooses_updates || settings.is_translated ||
      settings.get("recipe") != "scratch" || !settings.get("model.weights").is_null() ||
      settings.get<bool>("search.enabled"))
    return;
  // Muon's work for an update is the same at any batch size. It must not outweigh the three passes over the
  // batch.
  const RunConfig config(settings, image);
  const Census census = census_of(config, image);
  const bool affords_muon = muon_flops_per_example(config, census, kScratchNewtonSchulzSteps) <=
                            3 * static_cast<double>(census.flops);
  apply_recipe(scratch_recipe(affords_muon, model_of(config).patch > 0), settings);
}

void apply_search_recipe(Settings& settings) {
  refuse_if(!settings.get("model.architecture").is_null(), settings, "model.architecture",
            "train it with `gradus train`, and with search.enabled false");
  refuse_if(settings.get("model.algebra") != "real", settings, "model.algebra", "search with real numbers");
  refuse_if(settings.get("schedule.name") == "plateau" || settings.get("schedule.name") == "lr_finder",
            settings, "schedule.name", "leave it out, for a cosine");
  resolve_target(settings);
  apply_recipe(search_recipe(), settings);
  const double last_rate = settings.get<double>("optimizer.learning_rate") / 100;
  apply_recipe({{.values = {{"schedule.final_learning_rate", last_rate}}, .unless_given = {"schedule.name"}}},
               settings);
}

void resolve_optimizer(Settings& settings) {
  const optim::NamedOptimizer& named =
      *find_named(optim::optimizers(), settings.get<std::string>("optimizer.name"));
  apply_recipe({{.values = {{"optimizer.epsilon", named.epsilon}}},
                {.values = {{"optimizer.nesterov", true}}, .when = {{"optimizer.name", "muon"}}}},
               settings);
  if (named.rho) settings.fill_in("optimizer.rho", *named.rho);
}

}  // namespace gradus
