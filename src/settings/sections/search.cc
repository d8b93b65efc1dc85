#include "base/table.h"
#include "base/text.h"
#include "optim/catalog.h"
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

}  // namespace

std::vector<Setting> search_settings(SettingValues& config) {
  using namespace setting_type;
  using enum SettingKind;
  // The row of the weights' optimizer, for that of the architecture.
  const auto like_the_weights = [rows = optimizer_settings(config)](std::string_view name, Member member) {
    Setting setting = *find_named(rows, name.substr(name.find('.') + 1));
    setting.name = name;
    setting.member = std::move(member);
    return setting;
  };
  OptimizerConfig& optimizer = config.search.optimizer;
  return {
      {"search.enabled", config.search.enabled, flag(), false, identity,
       "Whether the run searches for widths. `gradus search` sets it; without it, this section has no "
       "effect."},
      {"search.cost", config.search.cost, one_of({"flops", "parameters", "latency"}), "flops", identity,
       "What a network costs for one image. It follows the unit of a target."},
      {"search.cost_weight", config.search.cost_weight, number(), nullptr, identity,
       "The loss for a million FLOPs or parameters, or for a millisecond. By default from the model's range "
       "of costs."},
      {"search.target", config.search.target, budget(), nullptr, identity,
       "Steers the cost's weight, so that the result costs at most this."},
      {"search.latency_table", config.search.latency_table, path(), nullptr, identity,
       "The latency.json of another search. By default the table is measured on this machine."},
      {"search.warmup_epochs", config.search.warmup_epochs, whole(0), 10, identity,
       "The first epochs, which train the weights alone."},
      {"search.fraction", config.search.fraction,
       number({.most = 1, .above_least = true, .below_most = true}), 0.2, identity,
       "The part of each class that trains the architecture, where the data has no split named train_arch."},
      {"search.temperature", config.search.temperature, number({.least = 1e-3, .most = 1e3}), 5.0, identity,
       "Of the Gumbel softmax, at the start."},
      {"search.temperature_decay", config.search.temperature_decay, number({.most = 1, .above_least = true}),
       0.956, identity, "Multiplies the temperature in each epoch."},
      {"search.noise", config.search.noise, flag(), true, identity, "Whether training adds Gumbel noise."},
      {"search.share_masks", config.search.share_masks, flag(), true, identity,
       "Whether the blocks that residuals join have one width."},
      {"search.l2_penalty", config.search.l2_penalty, number(), 5e-4, identity,
       "Adds this times the sum of the alphas' squares to the loss."},
      {"search.output", config.search.output, path(), nullptr, operational,
       "Where to write a copy of architecture.yaml."},
      {"search.optimizer.name", config.search.optimizer.name, one_of(names_of(optim::optimizers())), "adam",
       identity, "The optimizer of the architecture."},
      {"search.optimizer.learning_rate", config.search.optimizer.learning_rate, number(), 0.1, identity,
       "Its rate, which falls along a cosine by the epoch."},
      like_the_weights("search.optimizer.momentum", optimizer.momentum),
      like_the_weights("search.optimizer.nesterov", optimizer.nesterov),
      like_the_weights("search.optimizer.rate_in_momentum", optimizer.rate_in_momentum),
      like_the_weights("search.optimizer.amsgrad", optimizer.amsgrad),
      like_the_weights("search.optimizer.rho", optimizer.rho),
      like_the_weights("search.optimizer.initial_accumulator", optimizer.initial_accumulator),
      like_the_weights("search.optimizer.epsilon", optimizer.epsilon),
      like_the_weights("search.optimizer.epsilon_placement", optimizer.epsilon_placement),
  };
}

}  // namespace gradus
