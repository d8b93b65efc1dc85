#pragma once

#include <functional>
#include <span>
#include <vector>

namespace gradus {

using GradientFunction = std::function<std::vector<float>(const std::vector<float>& x)>;

/// How many vectors of the size of x minimize_convex holds.
inline constexpr int kLbfgsVectors = 20;

/// Moves x to the minimum of a smooth, strictly convex function by L-BFGS, until no element of the gradient
/// exceeds the tolerance. It needs no values of the function, whose differences would drown in rounding.
void minimize_convex(const GradientFunction& gradient_at, std::vector<float>& x, float tolerance);

}  // namespace gradus
