#include "base/table.h"
#include "optim/catalog.h"
#include "settings/sections/sections.h"

namespace gradus {

std::vector<Setting> optimizer_settings() {
  using namespace setting_type;
  using enum SettingKind;
  return {
      {"optimizer.name", one_of(names_of(optim::kOptimizers)), "sgd", identity,
       "The equations are PyTorch's."},
      {"optimizer.learning_rate", number(), 0.01, identity, "The rate, or a schedule's peak."},
      {"optimizer.momentum", fraction(), 0.9, identity, "For sgd."},
      {"optimizer.nesterov", flag(), false, identity, "For sgd: whether the momentum is Nesterov's."},
      {"optimizer.beta1", fraction(), 0.9, identity, "For adam and adamw: the decay of the gradient's mean."},
      {"optimizer.beta2", fraction(), 0.999, identity, "For adam and adamw: the decay of its mean square."},
      {"optimizer.epsilon", positive(), 1e-8, identity, "For adam and adamw: added to the root of that."},
      {"optimizer.weight_decay", number(), 0.0, identity,
       "On all parameters: added to the gradient, or in adamw to the update."},
      {"optimizer.clip_norm", positive(), nullptr, identity,
       "The most that the norm of an update's whole gradient may be. By default no limit."},

      {"schedule.name", one_of(names_of(optim::kSchedules)), "constant", identity,
       "How the rate moves, update by update."},
      {"schedule.warmup_epochs", number({.most = 1e6}), 0.0, identity,
       "For warmup_cosine: how long the rate rises from 0."},
      {"schedule.final_learning_rate", number(), 0.0, identity,
       "For warmup_cosine: the rate at the run's end."},
  };
}

}  // namespace gradus
