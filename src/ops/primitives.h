#pragma once

#include <array>

#include "gradus/ops.h"
#include "graph/op_def.h"

// Every primitive, by the file that defines it. All else in ops/ is a composition of these.
namespace gradus {

// arithmetic.cc
extern const OpDef kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum, kLess, kEqual, kWhere;

// functions.cc
extern const OpDef kAbs, kSquare, kSqrt, kExp, kExpm1, kLog, kSin, kCos, kTanh, kSigmoid, kRelu, kRelu6;
extern const OpDef kFloor, kGelu, kGeluSlope, kRoundToBf16, kRoundToFp16, kToF32, kToI32, kStopGradient;
/// The public element-wise functions of one f32 input. Python and recorded models find them by name.
inline constexpr std::array kFunctions{&kAbs, &kSquare, &kSqrt,    &kExp,  &kExpm1, &kLog,   &kSin,
                                       &kCos, &kTanh,   &kSigmoid, &kRelu, &kRelu6, &kFloor, &kGelu};
/// Returns null for an unknown name.
const OpDef* find_function(std::string_view name);
/// Adds one of them to the graph of x.
Value unary(const OpDef& op, const Input& x);

// constants.cc
extern const OpDef kIota;
/// 0, 1, 2, ... in f32, in row-major order.
Value iota(const Graph& graph, const Shape& shape);

// random.cc. The attribute is the uint64_t seed.
extern const OpDef kKeyedUniform;
/// Numbers in [0, 1). Row r of the result depends on the seed and on row r of the i32 [R, 2] keys alone.
Value keyed_uniform(const Input& keys, const Shape& shape, uint64_t seed);

// shapes.cc. The attribute of a transpose is its Axes.
extern const OpDef kReshape, kBroadcast, kTranspose, kSlice, kUnslice;
struct SliceSpec {
  Shape start, step;
  bool operator==(const SliceSpec&) const = default;
};
/// Element i of a small tensor lies at first + strided_offset(i, its shape, strides) in a large one.
struct Placement {
  int64_t first = 0;
  Shape strides;
};
Placement place_slice(const Shape& large, const SliceSpec& spec);
Placement place_transpose(const Shape& input, const Axes& order);

// reductions.cc
extern const OpDef kSum, kMax;
/// Undoes a broadcast from `shape`, by summing.
Value sum_to(Value x, const Shape& shape);

// matmul.cc
extern const OpDef kMatmul;
struct MatmulSpec {
  bool transpose_a = false;
  bool transpose_b = false;
  bool operator==(const MatmulSpec&) const = default;
};

// convolution.cc: y from (x, w), dx from (dy, w), and dw from (x, dy). The attribute is ConvOptions.
extern const OpDef kConv, kConvInputGradient, kConvWeightGradient;

// attention.cc: y from qkv, and dqkv from (qkv, dy). The attribute is the int64_t number of heads.
extern const OpDef kAttention, kAttentionGradient;

// layer_norm.cc: y from (x, weight, bias), dx from (x, dy, weight), and dweight from (x, dy). The attribute
// is the double epsilon.
extern const OpDef kLayerNorm, kLayerNormInputGradient, kLayerNormWeightGradient;

// pooling.cc
extern const OpDef kAvgPool, kAvgUnpool, kPickAtMax, kPlaceAtMax;
struct PoolSpec {
  Size2d kernel, stride;
  Padding padding;
  bool operator==(const PoolSpec&) const = default;
};

// normalization.cc. The attribute is the int64_t size of a group, or 0 for the whole batch.
extern const OpDef kGroupSum;

// covariance.cc
extern const OpDef kCovariance;
/// [N, C, C]: for each image of x, the mean of (pixel - centre)^T (pixel - centre). The centres are [N, 1, 1,
/// C].
Value covariance(Value x, Value centre);

// all_reduce.cc. The second input says whether to sum at all, and the attribute is an Exchange.
extern const OpDef kAllReduce;

inline std::vector<const OpDef*> primitives() {
  // clang-format off
  std::vector all{
      &kAdd, &kSubtract, &kMultiply, &kDivide, &kMaximum, &kMinimum, &kLess, &kEqual, &kWhere,
      &kRoundToBf16, &kRoundToFp16, &kToF32, &kToI32, &kStopGradient, &kIota, &kKeyedUniform, &kReshape,
      &kBroadcast, &kTranspose, &kSlice, &kUnslice, &kSum, &kMax, &kMatmul, &kConv, &kConvInputGradient,
      &kConvWeightGradient, &kAvgPool, &kAvgUnpool, &kPickAtMax, &kPlaceAtMax, &kGroupSum, &kAllReduce,
      &kGeluSlope, &kAttention, &kAttentionGradient, &kLayerNorm, &kLayerNormInputGradient,
      &kLayerNormWeightGradient, &kCovariance};
  // clang-format on
  all.insert(all.end(), kFunctions.begin(), kFunctions.end());
  return all;
}

}  // namespace gradus
