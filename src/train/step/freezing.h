#pragma once

#include "gradus/graph.h"
#include "nn/scope.h"
#include "settings/run_config.h"

namespace gradus {

/// What model.freeze and model.freeze_statistics hold still.
class Freezing {
 public:
  explicit Freezing(const RunConfig& config);

  bool keeps_statistics(const std::string& layer) const;
  ScopeHooks hooks(Value example_keys = {}) const {
    return {example_keys, [*this](const std::string& layer) { return keeps_statistics(layer); }};
  }
  /// Refuses a pattern that matches nothing, and patterns that leave nothing.
  std::vector<Variable> trained(const std::vector<Variable>& parameters) const;

 private:
  bool is_frozen(const std::string& name) const;

  std::vector<std::string> patterns_;
  std::string place_;
  bool all_statistics_;
};

}  // namespace gradus
