#include <algorithm>
#include <cmath>
#include <numbers>

#include "gradus/optim.h"

namespace gradus::optim {

Schedule constant_schedule(double rate) {
  return [=](int64_t) { return rate; };
}

Schedule warmup_cosine_schedule(const WarmupCosine& options) {
  return [=](int64_t update) {
    const auto now = static_cast<double>(update);
    const auto warmup = static_cast<double>(options.warmup_updates);
    if (now < warmup) return options.peak * now / warmup;
    const double decay = std::max(static_cast<double>(options.total_updates) - warmup, 1.0);
    const double done = std::min((now - warmup) / decay, 1.0);
    return options.end + (options.peak - options.end) * (1 + std::cos(std::numbers::pi * done)) / 2;
  };
}

}  // namespace gradus::optim
