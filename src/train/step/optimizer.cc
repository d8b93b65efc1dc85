#include "train/step/optimizer.h"

#include <algorithm>

#include "base/table.h"
#include "optim/catalog.h"
#include "train/setup/pretrained.h"
#include "train/step/schedule.h"

namespace gradus {
namespace {

const optim::NamedOptimizer& named_optimizer(const Settings& settings) {
  return *find_named(optim::optimizers(), settings.get<std::string>("optimizer.name"));
}

optim::Epsilon::Placement epsilon_placement(const Settings& settings) {
  using enum optim::Epsilon::Placement;
  const std::optional<std::string> given = settings.find<std::string>("optimizer.epsilon_placement");
  if (!given) return named_optimizer(settings).placement;
  if (given == "under_root") return under_root;
  return given == "beside_root" ? beside_root : beside_uncorrected_root;
}

/// The settings of a section that are not at their defaults, and that only its other entries read.
template <class Table>
std::vector<std::string_view> unread(const Settings& settings, const std::string& section,
                                     const Table& table) {
  const auto& chosen = *find_named(table, settings.get<std::string>(section + "name"));
  std::vector<std::string_view> names;
  for (const Setting& setting : setting_table()) {
    if (!setting.name.starts_with(section) || settings.get(setting.name) == setting.fallback) continue;
    const auto reads = [word = fmt::format(" {} ", setting.name.substr(section.size()))](const auto& entry) {
      return fmt::format(" {} ", entry.reads).find(word) != std::string::npos;
    };
    if (!reads(chosen) && std::ranges::any_of(table, reads)) names.push_back(setting.name);
  }
  return names;
}

}  // namespace

void resolve_optimizer(Settings& settings) {
  const optim::NamedOptimizer& named = named_optimizer(settings);
  if (!settings.is_given("optimizer.epsilon") && settings.get("optimizer.epsilon") == optim::Epsilon().value)
    settings.set("optimizer.epsilon", named.epsilon);
  if (named.rho) settings.fill_in("optimizer.rho", *named.rho);
}

optim::Transform optimizer_of(const Settings& settings, Value rate, Value momentum,
                              const std::vector<Variable>& weights) {
  const auto number = [&](const char* key) { return settings.get<double>(std::string("optimizer.") + key); };
  const auto flag = [&](const char* key) { return settings.get<bool>(std::string("optimizer.") + key); };
  const auto if_set = [&](const char* key, auto make) {
    const std::optional<double> limit = settings.find<double>(std::string("optimizer.") + key);
    return limit ? make(*limit) : optim::chain({});
  };
  const optim::Hyperparameters given{
      .rate = rate,
      .momentum = cycles_momentum(settings) ? Operand(momentum) : Operand(number("momentum")),
      .nesterov = flag("nesterov"),
      .rate_in_momentum = flag("rate_in_momentum"),
      .betas = {number("beta1"), number("beta2")},
      .amsgrad = flag("amsgrad"),
      .rho = settings.find<double>("optimizer.rho").value_or(0),
      .initial_accumulator = number("initial_accumulator"),
      .epsilon = {number("epsilon"), epsilon_placement(settings)},
      .weight_decay = number("weight_decay")};
  const optim::Transform clipping = optim::chain({if_set("clip_value", optim::clip_by_value),
                                                  if_set("clip_tensor_norm", optim::clip_by_tensor_norm),
                                                  if_set("clip_norm", optim::clip_by_global_norm)});
  const std::optional<int64_t> period = settings.find<int64_t>("optimizer.lookahead_period");
  return optim::chain({clipping, named_optimizer(settings).make(given),
                       scale_classifier(weights, number("classifier_factor")),
                       period ? optim::lookahead(*period) : optim::chain({})});
}

std::vector<std::string> unread_settings(const Settings& settings) {
  std::vector<std::string> notes;
  for (const std::string_view name : unread(settings, "optimizer.", optim::optimizers()))
    notes.push_back(fmt::format("{} has no effect on {}", name, named_optimizer(settings).name));
  const auto schedule = settings.get<std::string>("schedule.name");
  for (const std::string_view name : unread(settings, "schedule.", optim::schedules())) {
    notes.push_back(fmt::format("{} has no effect on {} {} schedule", name,
                                schedule[0] == 'e' || schedule[0] == 'i' ? "an" : "a", schedule));
  }
  return notes;
}

}  // namespace gradus
