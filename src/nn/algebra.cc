#include "nn/algebra.h"

#include <array>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/shape.h"
#include "base/text.h"
#include "ops/channels.h"

namespace gradus {
namespace {

// Row a, column b: the sign and the index of component a times component b.
constexpr std::array kAlgebras{Algebra{"real", 1, "+0 "},
                               Algebra{"complex", 2,  // 1, i
                                       "+0 +1 "
                                       "+1 -0 "},
                               Algebra{"quaternion", 4,  // 1, i, j, k
                                       "+0 +1 +2 +3 "
                                       "+1 -0 +3 -2 "
                                       "+2 -3 -0 +1 "
                                       "+3 +2 -1 -0 "},
                               Algebra{"geometric", 8,  // 1, e1, e2, e3, e12, e13, e23, e123
                                       "+0 +1 +2 +3 +4 +5 +6 +7 "
                                       "+1 +0 +4 +5 +2 +3 +7 +6 "
                                       "+2 -4 +0 +6 -1 -7 +3 -5 "
                                       "+3 -5 -6 +0 +7 -1 -2 +4 "
                                       "+4 -2 +1 +7 -0 -6 +5 -3 "
                                       "+5 -3 -7 +1 +6 -0 -4 +2 "
                                       "+6 +7 -3 +2 -5 +4 -0 -1 "
                                       "+7 +6 -5 +4 -3 +2 -1 -0 "}};

Value total(const Values& parts) {
  return std::accumulate(parts.begin() + 1, parts.end(), parts[0], [](Value a, Value b) { return a + b; });
}

Value largest(const Values& parts) {
  return std::accumulate(parts.begin() + 1, parts.end(), parts[0],
                         [](Value a, Value b) { return maximum(a, b); });
}

/// By logarithms, so that no power overflows. Below the floor the gradient is 0.
Value norm_of(Values parts, double p) {
  constexpr double kFloor = 1e-30;
  for (Value& part : parts) part = abs(part);
  if (std::isinf(p)) return largest(parts);
  // An fp16 export rounds the first floor to 0.
  for (Value& part : parts) part = maximum(log(maximum(part, kFloor)), std::log(kFloor));
  const Value top = stop_gradient(largest(parts));
  for (Value& part : parts) part = exp((part - top) * p);
  return exp(top + log(total(parts)) / p);
}

}  // namespace

Algebra::Term Algebra::product(int64_t a, int64_t b) const {
  const std::string_view entry = table.substr(3 * (a * components + b));
  return {entry[0] == '-' ? -1 : 1, entry[1] - '0'};
}

std::span<const Algebra> algebras() { return kAlgebras; }

Value real_kernel(const Algebra& algebra, Value kernel) {
  const int64_t n = algebra.components;
  if (n == 1) return kernel;
  std::vector<float> signs(n * n * n);  // [b, a, k]: how x_a w_b enters y_k.
  for (int64_t b = 0; b < n; ++b) {
    for (int64_t a = 0; a < n; ++a) {
      const auto [sign, k] = algebra.product(a, b);
      signs[(b * n + a) * n + k] = static_cast<float>(sign);
    }
  }
  const Value blocks =
      matmul(reshape(kernel, {-1, n}), constant(kernel.graph(), Tensor::of(signs, {n, n * n})));
  Shape shape = kernel.shape();
  shape[shape.size() - 2] *= n;
  return reshape(transpose(reshape(blocks, {-1, kernel.dim(-1) / n, n, n}), {0, 2, 1, 3}), shape);
}

std::optional<double> norm_order(std::string_view conversion) {
  constexpr std::string_view kPrefix = "norm_";
  if (conversion == "norm_inf") return INFINITY;
  if (!conversion.starts_with(kPrefix)) return std::nullopt;
  const std::optional<double> p = parse_number(conversion.substr(kPrefix.size()));
  return p && *p >= 0.1 && *p <= 1000 ? p : std::nullopt;
}

Value from_algebra(const Algebra& algebra, Value x, std::string_view conversion) {
  if (algebra.components == 1) return x;
  const Values parts = deinterleave(x, algebra.components);
  if (conversion == "basic") return parts[0];
  if (conversion == "concat") return concatenate(parts);
  if (conversion == "max_pool") return largest(parts);
  if (conversion == "avg_pool") return total(parts) / static_cast<double>(algebra.components);
  if (const std::optional<double> p = norm_order(conversion)) return norm_of(parts, *p);
  throw error("from_algebra", "\"{}\" is no conversion", conversion);
}

}  // namespace gradus
