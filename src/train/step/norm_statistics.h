#pragma once

#include <map>

#include "data/loader.h"
#include "gradus/session.h"
#include "nn/scope.h"

namespace gradus {

using NormStatistics = std::map<std::string, std::vector<double>>;

/// Measures the statistics that a model's weights give, as plain means over batches, each of which is one
/// norm group. That is what PyTorch's swa_utils.update_bn gives.
class StatisticsMeter {
 public:
  StatisticsMeter() = default;
  /// For the model that has been built in the scope. `present` is as in a Batch.
  StatisticsMeter(const Scope& scope, Value images, Value present);

  /// Empty unless the model has norm layers that measure their batch.
  const Values& batch_values() const { return batch_values_; }
  /// Of the batches that `next` gives, until it gives null. Empty if none of them has an example.
  NormStatistics measure(Session& session, const std::function<const Batch*()>& next) const;

 private:
  Value images_, present_;
  std::vector<std::string> names_;  // A layer that is called twice is here twice.
  Values batch_values_;
};

}  // namespace gradus
