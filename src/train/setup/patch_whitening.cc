#include "train/setup/patch_whitening.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gradus {
namespace {

/// Added to each eigenvalue, so that a direction in which the patches hardly vary is not blown up.
constexpr double kVarianceFloor = 5e-4;
constexpr int64_t kPatches = 2'000'000;

using Matrix = std::vector<std::vector<double>>;

Matrix second_moment_of_patches(Loader& loader, int64_t side) {
  const int64_t height = loader.image()[0];
  const int64_t width = loader.image()[1];
  const int64_t channels = loader.image()[2];
  const int64_t length = side * side * channels;
  Matrix moment(length, std::vector<double>(length));
  std::vector<double> patch(length);
  double patches = 0;
  for (int64_t i = 0; i < std::min(loader.size(), std::max<int64_t>(kPatches / height / width, 64)); ++i) {
    const Batch& batch = loader.load(0, i, 1);
    const float* pixels = batch.images.values().data();
    for (int64_t corner = 0; batch.bad_files == 0 && corner < (height - side + 1) * width; ++corner) {
      if (corner % width + side > width) continue;
      for (int64_t row = 0; row < side; ++row)
        std::copy_n(pixels + (corner + row * width) * channels, side * channels,
                    &patch[row * side * channels]);
      for (int64_t a = 0; a < length; ++a) {
        for (int64_t b = 0; b < length; ++b) moment[a][b] += patch[a] * patch[b];
      }
      ++patches;
    }
  }
  for (std::vector<double>& row : moment) {
    for (double& entry : row) entry /= std::max(patches, 1.0);
  }
  return moment;
}

/// Jacobi's method. It leaves the eigenvalues on the diagonal, and returns the eigenvectors as rows.
Matrix diagonalize(Matrix& m) {
  constexpr int kSweeps = 16;  // It converges quadratically, and needs about half as many.
  const size_t size = m.size();
  Matrix vectors(size, std::vector<double>(size));
  for (size_t i = 0; i < size; ++i) vectors[i][i] = 1;
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (size_t p = 0; p < size; ++p) {
      for (size_t q = p + 1; q < size; ++q) {
        if (m[p][q] == 0) continue;
        const double angle = std::atan(2 * m[p][q] / (m[p][p] - m[q][q])) / 2;
        const auto turn = [c = std::cos(angle), s = std::sin(angle)](double& a, double& b) {
          std::tie(a, b) = std::pair(c * a + s * b, c * b - s * a);
        };
        for (size_t k = 0; k < size; ++k) turn(m[k][p], m[k][q]);
        for (size_t k = 0; k < size; ++k) turn(m[p][k], m[q][k]);
        for (size_t k = 0; k < size; ++k) turn(vectors[p][k], vectors[q][k]);
      }
    }
  }
  return vectors;
}

}  // namespace

Tensor patch_whitening_filters(Loader& loader, int64_t side) {
  Matrix moment = second_moment_of_patches(loader, side);
  const Matrix vectors = diagonalize(moment);
  const int64_t length = std::ssize(moment);
  std::vector<int64_t> order(length);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return moment[i][i]; });
  const Tensor filters({f32, {side, side, loader.image()[2], 2 * length}});
  for (int64_t filter = 0; const int64_t i : order) {
    for (int64_t k = 0; k < length; ++k) {
      const auto weight =
          static_cast<float>(vectors[i][k] / std::sqrt(std::max(moment[i][i], 0.0) + kVarianceFloor));
      filters.values()[k * 2 * length + filter] = weight;
      filters.values()[k * 2 * length + length + filter] = -weight;
    }
    ++filter;
  }
  return filters;
}

}  // namespace gradus
