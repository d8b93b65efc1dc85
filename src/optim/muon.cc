#include <cmath>

#include "optim/transforms.h"

// Muon (Jordan et al., 2024). A kernel is a matrix with a column for each output.
namespace gradus::optim {
namespace {

Value frobenius_norm(Value x) { return sqrt(sum(square(reshape(x, {-1})))); }

/// Each step of this quintic brings the singular values nearer to 1, and keeps the singular vectors. It works
/// on the smaller of the two Gram matrices.
Value newton_schulz(Value x, int64_t steps) {
  constexpr double kLinear = 3.4445;
  constexpr double kCubic = -4.7750;
  constexpr double kQuintic = 2.0315;
  const bool is_tall = x.dim(0) >= x.dim(1);
  x = x / (frobenius_norm(x) + 1e-7);
  for (int64_t step = 0; step < steps; ++step) {
    const Value turned = transpose(x, {1, 0});
    const Value gram = is_tall ? matmul(turned, x) : matmul(x, turned);
    const Value factor = kCubic * gram + kQuintic * matmul(gram, gram);
    x = kLinear * x + (is_tall ? matmul(x, factor) : matmul(factor, x));
  }
  return x;
}

}  // namespace

Transform orthogonalize(int64_t steps, MuonScale scale) {
  return each([=](const Scope&, Variable, Value u) {
    const Value matrix = reshape(u, {-1, u.dim(-1)});
    const auto inputs = static_cast<double>(matrix.dim(0));
    const auto outputs = static_cast<double>(matrix.dim(1));
    const double factor = scale == MuonScale::like_adamw ? 0.2 * std::sqrt(std::max(inputs, outputs))
                                                         : std::sqrt(std::max(1.0, outputs / inputs));
    return reshape(newton_schulz(matrix, steps), u.shape()) * factor;
  });
}

Transform renormalize() {
  return each([](const Scope&, Variable w, Value u) {
    const Value norm = frobenius_norm(w);
    return u + w * where(norm, std::sqrt(static_cast<double>(w.dim(-1))) / norm - 1, 0);
  });
}

}  // namespace gradus::optim
