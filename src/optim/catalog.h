#pragma once

#include <array>
#include <string_view>

#include "gradus/optim.h"

// The optimizers and schedules that a setting can name.
namespace gradus::optim {

struct Hyperparameters {
  SgdOptions sgd;
  AdamOptions adam;
};

struct NamedOptimizer {
  std::string_view name;
  Transform (*make)(Value rate, const Hyperparameters& given);
};

inline constexpr std::array kOptimizers{
    NamedOptimizer{"sgd", [](Value rate, const Hyperparameters& given) { return sgd(rate, given.sgd); }},
    NamedOptimizer{"adam", [](Value rate, const Hyperparameters& given) { return adam(rate, given.adam); }},
    NamedOptimizer{"adamw",
                   [](Value rate, const Hyperparameters& given) { return adamw(rate, given.adam); }}};

struct NamedSchedule {
  std::string_view name;
  Schedule (*make)(const WarmupCosine& given);
};

inline constexpr std::array kSchedules{
    NamedSchedule{"constant", [](const WarmupCosine& given) { return constant_schedule(given.peak); }},
    NamedSchedule{"warmup_cosine", warmup_cosine_schedule}};

}  // namespace gradus::optim
