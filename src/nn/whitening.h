#pragma once

#include "gradus/nn.h"

namespace gradus {

/// A W with W V W^T = I for each covariance V of [examples, 1, N, N, C], whose eigenvalues are at least
/// epsilon. For N = 2 it is the inverse square root, and else the inverse of the Cholesky factor.
Value whitening_matrix(Value covariance, double epsilon);

/// Batch norm that also decorrelates the n components of each channel: y = G W (x - mean) + bias, where G is
/// symmetric (Trabelsi et al., 2018). `weight` holds the lower triangle of G, as [n (n + 1) / 2 x C].
Value whitening_norm(const Scope& scope, Value x, int64_t n, const BatchNormLayer& layer);

}  // namespace gradus
