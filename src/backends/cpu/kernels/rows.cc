#include "backends/cpu/kernels/rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/rows.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/loop/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {
namespace {

/// The sum of term(offset, lanes) over a row, in every lane.
template <class Term>
HWY_INLINE Vector row_sum(int64_t length, Term term) {
  Vector sums[2] = {zero(), zero()};
  int64_t i = 0;
  for (; i + 2 * kLanes <= length; i += 2 * kLanes) {
    sums[0] += term(i, AllLanes{});
    sums[1] += term(i + kLanes, AllLanes{});
  }
  for_each_vector(length - i,
                  [&](int64_t at, auto lanes) HWY_ATTR { sums[0] += lanes.or_zero(term(i + at, lanes)); });
  return hn::SumOfLanes(kFloats, sums[0] + sums[1]);
}

/// A row with its mean and its variance taken out.
class Standardized {
 public:
  HWY_INLINE Standardized(const float* row, int64_t length, float epsilon) : row_(row) {
    const Vector share = splat(1.0F / static_cast<float>(length));
    mean_ = share * row_sum(length, [&](int64_t i, auto lanes) HWY_ATTR { return lanes.load(row + i); });
    const Vector squares = row_sum(length, [&](int64_t i, auto lanes) HWY_ATTR {
      const Vector centred = lanes.load(row + i) - mean_;
      return centred * centred;
    });
    scale_ = splat(1 / std::sqrt(hn::GetLane(share * squares) + epsilon));
  }

  template <class Lanes>
  HWY_INLINE Vector operator()(int64_t i, Lanes lanes) const {
    return (lanes.load(row_ + i) - mean_) * scale_;
  }
  HWY_INLINE Vector scale() const { return scale_; }

 private:
  const float* row_;
  Vector mean_, scale_;
};

}  // namespace

HWY_FLATTEN void softmax_rows(const Rows& given, float scale, float* x) {
  const Rows rows = given;
  const Vector factor = splat(scale * std::numbers::log2e_v<float>);
  for (int64_t row = 0; row < rows.count; ++row, x += rows.pitch) {
    Vector top = splat(x[0]);
    for_each_vector(rows.length,
                    [&](int64_t i, auto lanes) HWY_ATTR { top = hn::Max(top, lanes.load_or(top, x + i)); });
    top = hn::MaxOfLanes(kFloats, top);
    const Vector share = splat(1) / row_sum(rows.length, [&](int64_t i, auto lanes) HWY_ATTR {
                           const Vector power =
                               power_of_two(at_least(-127, (lanes.load_or(top, x + i) - top) * factor));
                           lanes.store(power, x + i);
                           return power;
                         });
    for_each_vector(rows.length,
                    [&](int64_t i, auto lanes) HWY_ATTR { lanes.store(lanes.load(x + i) * share, x + i); });
  }
}

HWY_FLATTEN void softmax_gradient_rows(const Rows& given, float scale, const float* y, float* gradient) {
  const Rows rows = given;
  for (int64_t row = 0; row < rows.count; ++row, y += rows.pitch, gradient += rows.pitch) {
    const Vector mean = row_sum(rows.length, [&](int64_t i, auto lanes) HWY_ATTR {
      return lanes.load(y + i) * lanes.load(gradient + i);
    });
    for_each_vector(rows.length, [&](int64_t i, auto lanes) HWY_ATTR {
      lanes.store((lanes.load(gradient + i) - mean) * (lanes.load(y + i) * splat(scale)), gradient + i);
    });
  }
}

HWY_FLATTEN void layer_norm_rows(const Rows& given, float epsilon, const float* x, const float* weight,
                                 const float* bias, float* y) {
  const Rows rows = given;
  for (int64_t row = 0; row < rows.count; ++row, x += rows.pitch, y += rows.pitch) {
    const Standardized z(x, rows.length, epsilon);
    for_each_vector(rows.length, [&](int64_t i, auto lanes) HWY_ATTR {
      lanes.store(hn::MulAdd(z(i, lanes), lanes.load(weight + i), lanes.load(bias + i)), y + i);
    });
  }
}

// dx = (dz - mean(dz) - z mean(dz z)) / deviation, where dz = dy weight.
HWY_FLATTEN void layer_norm_input_gradient_rows(const Rows& given, float epsilon, const float* x,
                                                const float* dy, const float* weight, float* dx) {
  const Rows rows = given;
  const Vector share = splat(1.0F / static_cast<float>(rows.length));
  for (int64_t row = 0; row < rows.count; ++row, x += rows.pitch, dy += rows.pitch, dx += rows.pitch) {
    const Standardized z(x, rows.length, epsilon);
    const auto dz = [&](int64_t i, auto lanes)
                        HWY_ATTR { return lanes.load(dy + i) * lanes.load(weight + i); };
    const Vector mean = share * row_sum(rows.length, dz);
    const Vector along = share * row_sum(rows.length, [&](int64_t i, auto lanes)
                                                          HWY_ATTR { return dz(i, lanes) * z(i, lanes); });
    for_each_vector(rows.length, [&](int64_t i, auto lanes) HWY_ATTR {
      lanes.store(hn::NegMulAdd(z(i, lanes), along, dz(i, lanes) - mean) * z.scale(), dx + i);
    });
  }
}

HWY_FLATTEN void layer_norm_weight_gradient_rows(const Rows& given, float epsilon, const float* x,
                                                 const float* dy, float* dweight) {
  const Rows rows = given;
  for (int64_t row = 0; row < rows.count; ++row, x += rows.pitch, dy += rows.pitch) {
    const Standardized z(x, rows.length, epsilon);
    for_each_vector(rows.length, [&](int64_t i, auto lanes) HWY_ATTR {
      lanes.store(hn::MulAdd(z(i, lanes), lanes.load(dy + i), lanes.load(dweight + i)), dweight + i);
    });
  }
}

HWY_FLATTEN void centre_rows(const Rows& given, const float* x, const float* centre, float scale, float* y) {
  const Rows rows = given;
  for (int64_t row = 0; row < rows.count; ++row, x += rows.pitch, y += rows.pitch) {
    for_each_vector(rows.length, [&](int64_t i, auto lanes) HWY_ATTR {
      lanes.store((lanes.load(x + i) - lanes.load(centre + i)) * splat(scale), y + i);
    });
  }
}

HWY_FLATTEN void apply_epilogue(const Rows& given, const Epilogue& epilogue, float* c) {
  const Rows rows = given;
  for (int64_t row = 0; row < rows.count; ++row, c += rows.pitch) {
    const Epilogue steps = epilogue.from(row * rows.pitch, 0);
    for_each_vector(rows.length, [&](int64_t i, auto lanes) HWY_ATTR {
      Vector y = lanes.load(c + i);
      if (steps.bias != nullptr) y += lanes.load(steps.bias + i);
      if (steps.has_gelu) y = gelu(y);
      if (steps.scale != nullptr) y *= lanes.load(steps.scale + i);
      if (steps.residual != nullptr) y += lanes.load(steps.residual + i);
      lanes.store(y, c + i);
    });
  }
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::cpu {

HWY_EXPORT(softmax_rows);
HWY_EXPORT(softmax_gradient_rows);
HWY_EXPORT(layer_norm_rows);
HWY_EXPORT(layer_norm_input_gradient_rows);
HWY_EXPORT(layer_norm_weight_gradient_rows);
HWY_EXPORT(centre_rows);
HWY_EXPORT(apply_epilogue);

void softmax_rows(const Rows& rows, float scale, float* x) {
  HWY_DYNAMIC_DISPATCH(softmax_rows)(rows, scale, x);
}

void softmax_gradient_rows(const Rows& rows, float scale, const float* y, float* gradient) {
  HWY_DYNAMIC_DISPATCH(softmax_gradient_rows)(rows, scale, y, gradient);
}

void layer_norm_rows(const Rows& rows, float epsilon, const float* x, const float* weight, const float* bias,
                     float* y) {
  HWY_DYNAMIC_DISPATCH(layer_norm_rows)(rows, epsilon, x, weight, bias, y);
}

void layer_norm_input_gradient_rows(const Rows& rows, float epsilon, const float* x, const float* dy,
                                    const float* weight, float* dx) {
  HWY_DYNAMIC_DISPATCH(layer_norm_input_gradient_rows)(rows, epsilon, x, dy, weight, dx);
}

void layer_norm_weight_gradient_rows(const Rows& rows, float epsilon, const float* x, const float* dy,
                                     float* dweight) {
  HWY_DYNAMIC_DISPATCH(layer_norm_weight_gradient_rows)(rows, epsilon, x, dy, dweight);
}

void centre_rows(const Rows& rows, const float* x, const float* centre, float scale, float* y) {
  HWY_DYNAMIC_DISPATCH(centre_rows)(rows, x, centre, scale, y);
}

void apply_epilogue(const Rows& rows, const Epilogue& epilogue, float* c) {
  HWY_DYNAMIC_DISPATCH(apply_epilogue)(rows, epilogue, c);
}

}  // namespace gradus::cpu
#endif
