#include "train/probe/lbfgs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <numeric>
#include <utility>

namespace gradus {
namespace {

using Floats = std::vector<float>;

constexpr size_t kHistory = (kLbfgsVectors - 4) / 2;
constexpr int kMaxSteps = 1000;
constexpr int kMaxTrials = 20;  // Of a step's length.
/// Loops over this many floats are vectorized.
constexpr size_t kBlock = 16;

double dot(const Floats& a, const Floats& b) {
  std::array<float, kBlock> sums{};
  size_t i = 0;
  for (; i + kBlock <= a.size(); i += kBlock) {
    for (size_t lane = 0; lane < kBlock; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < a.size(); ++i) sums[0] += a[i] * b[i];
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

/// y += factor x
void add_scaled(Floats& y, double factor, const Floats& x) {
  const auto scale = static_cast<float>(factor);
  size_t i = 0;
  for (std::array<float, kBlock> block{}; i + kBlock <= y.size(); i += kBlock) {
    for (size_t lane = 0; lane < kBlock; ++lane) block[lane] = y[i + lane] + scale * x[i + lane];
    std::ranges::copy(block, &y[i]);
  }
  for (; i < y.size(); ++i) y[i] += scale * x[i];
}

/// A step, and the change of the gradient over it.
struct Secant {
  Floats step, change;
  double curvature = dot(step, change);
};

/// The gradient times the estimate of the inverse Hessian, by the two-loop recursion.
Floats newton_step(Floats q, const std::deque<Secant>& history) {
  std::array<double, kHistory> shares{};
  for (size_t i = history.size(); i-- > 0;) {
    shares[i] = dot(history[i].step, q) / history[i].curvature;
    add_scaled(q, -shares[i], history[i].change);
  }
  const double scale =
      history.empty() ? 1 : history.back().curvature / dot(history.back().change, history.back().change);
  for (float& element : q) element *= static_cast<float>(scale);
  for (size_t i = 0; i < history.size(); ++i)
    add_scaled(q, shares[i] - dot(history[i].change, q) / history[i].curvature, history[i].step);
  return q;
}

}  // namespace

void minimize_convex(const GradientFunction& gradient_at, std::vector<float>& x, float tolerance) {
  std::deque<Secant> history;
  Floats gradient = gradient_at(x);
  const auto is_steep = [&](float slope) { return std::abs(slope) > tolerance; };
  for (int step = 0; step < kMaxSteps && std::ranges::any_of(gradient, is_steep); ++step) {
    const Floats uphill = newton_step(gradient, history);
    const double slope = dot(uphill, gradient);
    // Along the line, the slope only falls. A length serves where it has flattened, and has not turned far.
    Floats moved;
    Floats next;
    double shortest = 0;
    double longest = INFINITY;
    double length = 1;
    for (int trial = 0;; ++trial) {
      if (trial == kMaxTrials) return;  // The slopes are down to rounding.
      moved = x;
      add_scaled(moved, -length, uphill);
      next = gradient_at(moved);
      const double left = dot(uphill, next) / slope;
      if (left <= 0.9 && left >= -0.5) break;
      (left > 0.9 ? shortest : longest) = length;
      length = std::isinf(longest) ? 4 * length : (shortest + longest) / 2;
    }

    // The old vectors become the differences, with their signs reversed, which the recursion does not mind.
    add_scaled(x, -1, moved);
    add_scaled(gradient, -1, next);
    if (history.size() == kHistory) history.pop_front();
    history.push_back({std::exchange(x, std::move(moved)), std::exchange(gradient, std::move(next))});
    if (!(history.back().curvature > 0)) return;  // The steps are down to rounding.
  }
}

}  // namespace gradus
