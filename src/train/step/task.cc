#include "train/step/task.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "gradus/ops.h"

namespace gradus {
namespace {

/// The weights of having each label, and of lacking it.
std::pair<Value, Value> halves_of(Value targets) {
  const int64_t classes = targets.dim(1) / 2;
  return {slice(targets, {{}, {0, classes}}), slice(targets, {{}, {classes, 2 * classes}})};
}

Value binary_cross_entropy(Value logits, Value targets, double smoothing) {
  const auto [has, lacks] = halves_of(targets);
  // -log(sigmoid(z)) is |z| / 2 + log(1 + exp(-|z|)) - z / 2. In this form its gradient is right at z = 0
  // too.
  const Value size = abs(logits);
  const Value even = (has + lacks) * (0.5 * size + log(1 + exp(-size)));
  return mean(even + 0.5 * (1 - smoothing) * (lacks - has) * logits, {1});
}

}  // namespace

Value Task::weights(Value targets) const {
  const Value total = sum(targets, {1});
  return is_multi_label_ ? greater(total, 0) : total;
}

Value Task::losses(Value logits, Value targets) const {
  if (is_multi_label_) return binary_cross_entropy(logits, targets, label_smoothing_);
  const Value log_p = log_softmax(logits);
  const Value plain = -sum(where(targets, targets * log_p, 0), {1});  // A masked logit of -inf stays out.
  if (label_smoothing_ == 0) return plain;
  return (1 - label_smoothing_) * plain - label_smoothing_ * weights(targets) * mean(log_p, {1});
}

Value Task::hits(Value logits, Value targets, int64_t k) const {
  if (is_multi_label_) {
    const auto [has, lacks] = halves_of(targets);
    return weights(targets) * min(equal(greater(logits, 0), greater(has, lacks)), {1});
  }
  const int64_t classes = logits.dim(1);
  if (classes <= k) return weights(targets);
  Value chosen = one_hot(argmax(logits), classes);
  for (int64_t place = 1; place < k; ++place)
    chosen = maximum(
        chosen, one_hot(argmax(where(chosen, -std::numeric_limits<double>::infinity(), logits)), classes));
  return sum(chosen * targets, {1});
}

std::vector<double> Task::probabilities(std::span<const float> logits, double temperature) const {
  std::vector<double> shares;
  if (is_multi_label_) {
    for (const double logit : logits) shares.push_back(logistic(logit / temperature));
    return shares;
  }
  const double greatest = std::ranges::max(logits);
  for (const float logit : logits) shares.push_back(std::exp((logit - greatest) / temperature));
  const double total = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share /= total;
  return shares;
}

}  // namespace gradus
