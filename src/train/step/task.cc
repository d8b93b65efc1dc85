#include "train/step/task.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "gradus/ops.h"

namespace gradus {

Value Task::weights(Value targets) { return sum(targets, {1}); }

Value Task::losses(Value logits, Value targets) const {
  const Value log_p = log_softmax(logits);
  const Value plain = -sum(where(targets, targets * log_p, 0), {1});  // A masked logit of -inf stays out.
  if (label_smoothing_ == 0) return plain;
  return (1 - label_smoothing_) * plain - label_smoothing_ * weights(targets) * mean(log_p, {1});
}

Value Task::hits(Value logits, Value targets, int64_t k) {
  const int64_t classes = logits.dim(1);
  if (classes <= k) return weights(targets);
  Value chosen = one_hot(argmax(logits), classes);
  for (int64_t place = 1; place < k; ++place)
    chosen = maximum(
        chosen, one_hot(argmax(where(chosen, -std::numeric_limits<double>::infinity(), logits)), classes));
  return sum(chosen * targets, {1});
}

std::vector<double> Task::probabilities(std::span<const float> logits) {
  const double greatest = std::ranges::max(logits);
  std::vector<double> shares;
  for (const float logit : logits) shares.push_back(std::exp(logit - greatest));
  const double total = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share /= total;
  return shares;
}

}  // namespace gradus
