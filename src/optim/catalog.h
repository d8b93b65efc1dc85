#pragma once

#include <span>
#include <string_view>

#include "optim/schedules.h"
#include "optim/transforms.h"

// The optimizers and schedules that a setting can name.
namespace gradus::optim {

struct Hyperparameters {
  Operand rate = 0.0;
  Operand momentum = 0.0;
  bool nesterov = false;
  bool rate_in_momentum = false;
  Betas betas;
  bool amsgrad = false;
  double rho = 0;
  double initial_accumulator = 0;
  Epsilon epsilon;
  double weight_decay = 0;
  Mask decays = [](Variable) { return true; };
  /// The kernels that Muon takes. It leaves the other parameters to AdamW.
  Mask is_hidden_kernel = [](Variable parameter) { return parameter.rank() >= 2; };
  int64_t newton_schulz_steps = 5;
  MuonScale muon_scale = MuonScale::like_adamw;
  bool renormalizes = false;
};

struct NamedOptimizer {
  std::string_view name;
  /// The optimizer-specific settings that it uses, separated by spaces. Setting any other gets a "has no
  /// effect" note.
  std::string_view settings_used;
  Transform (*make)(const Hyperparameters& given);

  // PyTorch's defaults.
  double epsilon = 1e-8;
  std::optional<double> rho;
  Epsilon::Placement placement = Epsilon::Placement::beside_root;
};

struct NamedSchedule {
  std::string_view name;
  std::string_view settings_used;
  Schedule (*make)(const ScheduleOptions& given);
};

std::span<const NamedOptimizer> optimizers();
std::span<const NamedSchedule> schedules();

}  // namespace gradus::optim
