#include "base/table.h"
#include "base/text.h"
#include "settings/budget.h"
#include "settings/sections/sections.h"

namespace gradus {
namespace {

SettingType budget() {
  return {"an amount with its unit, such as 2ms, 20MFLOP or 500Kparameters",
          {{"type", "string"}},
          [](const Yaml& given, const std::string&) {
            return Budget::parse(given.text) ? std::optional<Json>(trim(given.text)) : std::nullopt;
          }};
}

/// The row of the weights' optimizer, for that of the architecture.
Setting like_the_weights(std::string_view name) {
  Setting setting = *find_named(optimizer_settings(), name.substr(name.find('.') + 1));
  setting.name = name;
  return setting;
}

}  // namespace

std::vector<Setting> search_settings() {
  using namespace setting_type;
  using enum SettingKind;
  std::vector<Setting> rows{
      {"search.enabled", flag(), false, identity,
       "Whether the run searches for widths. `gradus search` sets it; without it, this section has no "
       "effect."},
      {"search.cost", one_of({"flops", "parameters", "latency"}), "flops", identity,
       "What a network costs for one image. It follows the unit of a target."},
      {"search.cost_weight", number(), nullptr, identity,
       "The loss for a million FLOPs or parameters, or for a millisecond. By default from the model's range "
       "of costs."},
      {"search.target", budget(), nullptr, identity,
       "Steers the cost's weight, so that the result costs at most this."},
      {"search.latency_table", path(), nullptr, identity,
       "The latency.json of another search. By default the table is measured on this machine."},
      {"search.warmup_epochs", whole(0), 10, identity, "The first epochs, which train the weights alone."},
      {"search.fraction", number({.most = 1, .above_least = true, .below_most = true}), 0.2, identity,
       "The part of each class that trains the architecture, where the data has no split named train_arch."},
      {"search.temperature", number({.least = 1e-3, .most = 1e3}), 5.0, identity,
       "Of the Gumbel softmax, at the start."},
      {"search.temperature_decay", number({.most = 1, .above_least = true}), 0.956, identity,
       "Multiplies the temperature in each epoch."},
      {"search.noise", flag(), true, identity, "Whether training adds Gumbel noise."},
      {"search.share_masks", flag(), true, identity,
       "Whether the blocks that residuals join have one width."},
      {"search.l2_penalty", number(), 5e-4, identity,
       "Adds this times the sum of the alphas' squares to the loss."},
      {"search.output", path(), nullptr, operational, "Where to write a copy of architecture.yaml."},
      {"search.optimizer.name", like_the_weights("search.optimizer.name").type, "adam", identity,
       "The optimizer of the architecture."},
      {"search.optimizer.learning_rate", number(), 0.1, identity,
       "Its rate, which falls along a cosine by the epoch."}};
  for (const char* name :
       {"search.optimizer.momentum", "search.optimizer.nesterov", "search.optimizer.rate_in_momentum",
        "search.optimizer.amsgrad", "search.optimizer.rho", "search.optimizer.initial_accumulator",
        "search.optimizer.epsilon", "search.optimizer.epsilon_placement"})
    rows.push_back(like_the_weights(name));
  return rows;
}

}  // namespace gradus
