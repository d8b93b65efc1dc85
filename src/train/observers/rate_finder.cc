#include "train/observers/rate_finder.h"

#include <algorithm>
#include <cmath>

#include "base/messages.h"
#include "base/text.h"
#include "train/report/chart.h"

namespace gradus {

void RateFinder::on_step(const Position& at, const StepResult& result) {
  constexpr double kDecay = 0.7;
  constexpr double kMaxRise = 4;
  if (result.overflowed) return;
  if (result.skipped_update || !std::isfinite(result.tally.loss)) {
    sweep_.has_diverged = true;
    return;
  }
  if (at.starts_update) sweep_.in_update = {};
  sweep_.in_update += result.tally;
  if (!at.ends_update || sweep_.in_update.examples == 0) return;

  const double loss = sweep_.in_update.loss / static_cast<double>(sweep_.in_update.examples);
  sweep_.rates.push_back(at.learning_rate);
  sweep_.losses.push_back(loss);
  sweep_.mean_loss = kDecay * sweep_.mean_loss + (1 - kDecay) * loss;
  const double smooth = sweep_.mean_loss / (1 - std::pow(kDecay, sweep_.losses.size()));
  sweep_.has_diverged = smooth > kMaxRise * std::ranges::min(sweep_.losses);
}

void report_sweep(const RateSweep& sweep, const fs::path& plot) {
  if (sweep.losses.empty()) {
    throw std::runtime_error(
        "lr_finder: no update had a finite loss\n  fix: check the data and the weights, and run whole "
        "updates");
  }
  const auto lowest = std::ranges::min_element(sweep.losses);
  print_line(
      fmt::format("lr finder: the loss was lowest, {:.4f}, at a rate of {:.3g}{}", *lowest,
                  sweep.rates[lowest - sweep.losses.begin()],
                  sweep.has_diverged ? fmt::format(", and diverged at {:.3g}", sweep.rates.back()) : ""));
  Curve curve{"train", "#1f68c2"};
  for (size_t i = 0; i < sweep.rates.size(); ++i)  // A loss that has diverged would flatten all the others.
    curve.points.push_back({sweep.rates[i], std::min(sweep.losses[i], 2 * sweep.losses.front())});
  write_file(plot, draw({"Loss", "learning rate", {curve}, true}).markup);
  print_line("plot: " + printable(plot.string()));
}

}  // namespace gradus
