#include <algorithm>
#include <cmath>

#include "settings/keys.h"
#include "settings/upstride/translation.h"

namespace gradus::upstride {

bool Translation::asks_for_search() {
  if (settings_.get<bool>("search.enabled")) return true;
  if (const auto given = config_.native().find("search.enabled"); given != config_.native().end()) {
    settings_.give(*find_setting(given->first), given->second.value, given->second.origin);
    return settings_.get<bool>("search.enabled");
  }
  return config_.get<std::string>("load_searched_arch").empty() && !is_overridden("model.architecture") &&
         std::ranges::any_of(
             keys(), [&](const Key& key) { return is_search_key(key.name) && config_.is_given(key.name); });
}

void Translation::translate_search() {
  imply("search.enabled", true, "model.name");
  imply("search.share_masks", false, "model.name");
  imply("search.cost_weight", 0, "model.name");
  if (!is_overridden("search.target")) imply("search.cost", "parameters", "model.name");
  copy("search.warmup_epochs", "arch_search.num_warmup");
  copy("search.temperature", "arch_search.temperature.init_value");
  set("search.temperature_decay",
      std::pow(config_.get<double>("arch_search.temperature.decay_rate"),
               1 / config_.get<double>("arch_search.temperature.decay_steps")),
      "arch_search.temperature.decay_rate");
  translate_optimizer_kind("search.optimizer.", "arch_search.optimizer.");
  copy("search.optimizer.learning_rate", "arch_search.optimizer.lr");
  copy("search.l2_penalty", "arch_search.arch_param_decay");
  copy("search.output", "arch_search.exported_architecture");
  pass_over("log_arch", "alpha.json is always written");
}

}  // namespace gradus::upstride
