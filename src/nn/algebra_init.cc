#include "nn/algebra_init.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numbers>

#include "base/random.h"
#include "base/shape.h"

namespace gradus {
namespace {

using Complex = std::complex<double>;
using Lines = std::vector<std::vector<Complex>>;

/// One weight, whose squared modulus has the mean `variance`: a modulus, an angle and an imaginary axis.
void draw_polar(std::span<float> weight, double variance, Random& random) {
  const double deviation = std::sqrt(variance / static_cast<double>(weight.size()));
  for (float& part : weight) part = static_cast<float>(deviation * random.normal());
  if (weight.size() != 4) return;  // Two normal draws are a Rayleigh modulus at a uniform angle.
  const double modulus = std::hypot(std::hypot(weight[0], weight[1]), weight[2], weight[3]);
  const double angle = random.uniform(-std::numbers::pi, std::numbers::pi);
  const std::array axis{1 - random.uniform(), 1 - random.uniform(), 1 - random.uniform()};
  const double imaginary = modulus * std::sin(angle) / std::hypot(axis[0], axis[1], axis[2]);
  weight[0] = static_cast<float>(modulus * std::cos(angle));
  for (size_t i = 0; i < axis.size(); ++i) weight[i + 1] = static_cast<float>(imaginary * axis[i]);
}

Complex dot(const std::vector<Complex>& a, const std::vector<Complex>& b) {
  Complex sum;
  for (size_t i = 0; i < a.size(); ++i) sum += std::conj(a[i]) * b[i];
  return sum;
}

/// U V^H of a matrix U S V^H that has no more lines than each has numbers. Pairs of lines are rotated until
/// all are orthogonal (Hestenes, 1958); at unit length they are then rotated back.
Lines nearest_semi_unitary(Lines lines) {
  const size_t count = lines.size();
  Lines turns(count, std::vector<Complex>(count));
  for (size_t i = 0; i < count; ++i) turns[i][i] = 1;
  const auto orthogonalize = [&](size_t i, size_t j) {
    const double first = dot(lines[i], lines[i]).real();
    const double second = dot(lines[j], lines[j]).real();
    const Complex overlap = dot(lines[i], lines[j]);
    if (std::norm(overlap) <= 1e-18 * first * second) return false;
    const double zeta = (second - first) / (2 * std::abs(overlap));
    const double tangent = std::copysign(1 / (std::abs(zeta) + std::hypot(1, zeta)), zeta);
    const double cosine = 1 / std::hypot(1, tangent);
    const Complex sine = cosine * tangent * overlap / std::abs(overlap);
    for (Lines* matrix : {&lines, &turns}) {
      for (size_t k = 0; k < (*matrix)[i].size(); ++k) {
        const Complex a = (*matrix)[i][k];
        const Complex b = (*matrix)[j][k];
        (*matrix)[i][k] = cosine * a - std::conj(sine) * b;
        (*matrix)[j][k] = sine * a + cosine * b;
      }
    }
    return true;
  };
  for (bool turned = true; turned;) {
    turned = false;
    for (size_t i = 0; i < count; ++i) {
      for (size_t j = i + 1; j < count; ++j) turned |= orthogonalize(i, j);
    }
  }
  Lines result(count, std::vector<Complex>(lines[0].size()));
  for (size_t j = 0; j < count; ++j) {
    const double length = std::sqrt(dot(lines[j], lines[j]).real());
    for (size_t i = 0; i < count; ++i) {
      const Complex share = std::conj(turns[j][i]) / length;
      for (size_t k = 0; k < lines[j].size(); ++k) result[i][k] += share * lines[j][k];
    }
  }
  return result;
}

/// Fills [rows, columns, n] with a semi-unitary matrix, and scales each component to the variance.
void draw_independent(std::span<float> weights, int64_t rows, int64_t n, double variance, Random& random) {
  const int64_t count = std::ssize(weights) / n;
  const int64_t columns = count / rows;
  Lines lines(std::min(rows, columns), std::vector<Complex>(std::max(rows, columns)));
  const auto at = [&](int64_t i) -> Complex& {
    return rows <= columns ? lines[i / columns][i % columns] : lines[i % columns][i / columns];
  };
  for (int64_t i = 0; i < count; ++i) at(i) = {1 - random.uniform(), n == 2 ? random.uniform() : 0};
  lines = nearest_semi_unitary(lines);
  for (int64_t a = 0; a < n; ++a) {
    const auto part = [&](int64_t i) { return a == 0 ? at(i).real() : at(i).imag(); };
    double mean = 0;
    double spread = 0;
    for (int64_t i = 0; i < count; ++i) mean += part(i) / static_cast<double>(count);
    for (int64_t i = 0; i < count; ++i) spread += std::pow(part(i) - mean, 2) / static_cast<double>(count);
    const double scale = std::sqrt(count == 1 ? variance : variance / spread);
    for (int64_t i = 0; i < count; ++i) weights[i * n + a] = static_cast<float>(scale * part(i));
  }
}

}  // namespace

Initializer algebra_initializer(const Algebra& algebra, std::string_view name, bool is_depthwise) {
  return [n = algebra.components, is_he = name.starts_with("he"), is_independent = name.ends_with("_ind"),
          is_depthwise](const TensorType& type, uint64_t key) {
    const Shape& shape = type.shape;
    const int64_t area = element_count({shape.begin(), shape.end() - 2});
    const int64_t inputs = shape[shape.size() - 2];
    const int64_t fan_in = is_depthwise ? area : area * inputs;
    const int64_t fan_out = area * shape.back() / n;
    const double variance = 1 / static_cast<double>(is_he ? fan_in : fan_in + fan_out);
    Tensor tensor(type);
    const std::span<float> weights = tensor.values();
    Random random(key);
    if (is_independent) {
      draw_independent(weights, shape.size() == 2 ? inputs : area, n, variance, random);
    } else {
      for (size_t i = 0; i < weights.size(); i += n) draw_polar(weights.subspan(i, n), variance, random);
    }
    return tensor;
  };
}

}  // namespace gradus
