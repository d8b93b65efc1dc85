#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "graph/op_call.h"
#include "ops/primitives.h"

// Element-wise ops of one input.
namespace gradus {
namespace {

template <auto kFunction>
void each(const Evaluation& op) {
  std::ranges::transform(op.x().values, op.y.values.begin(), kFunction);
}

using Unary = Value (*)(const Input&);

template <Unary kBuild>
Samples anywhere() {
  const auto build = [](const Values& x) { return kBuild(x[0] * 4); };
  return {{{{}}, build}, {{{3, 47}}, build}};
}

template <Unary kBuild>
Samples above_zero() {
  return anywhere<[](const Input& x) { return kBuild(square(x) + 0.125); }>();
}

constexpr double kNormalPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

Samples there_and_back() {
  return anywhere<[](const Input& x) { return cast(cast(x, i32), f32) * x; }>();
}

}  // namespace

Value unary(const OpDef& op, const Input& x) {
  const OpCall call(op.name, x);
  call.expect_f32();
  return call.add(op, x.type());
}

const OpDef* find_function(std::string_view name) {
  const auto* found = std::ranges::find(kFunctions, name, &OpDef::name);
  return found == kFunctions.end() ? nullptr : *found;
}

const OpDef kAbs{
    .name = "abs",
    .kind = OpKind::arithmetic,
    .gradient = [](const Backward& op) { return op.dy * (greater(op.x(), 0) - less(op.x(), 0)); },
    .reference = each<[](double x) { return std::abs(x); }>,
    .samples = anywhere<abs>,
    .onnx = "Abs",
    .stablehlo = "abs"};

const OpDef kSquare{.name = "square",
                    .kind = OpKind::arithmetic,
                    .gradient = [](const Backward& op) { return (2 * op.dy) * op.x(); },
                    .reference = each<[](double x) { return x * x; }>,
                    .samples = anywhere<square>};

const OpDef kSqrt{.name = "sqrt",
                  .kind = OpKind::function,
                  .gradient = [](const Backward& op) { return 0.5 * op.dy / op.y; },
                  .reference = each<[](double x) { return std::sqrt(x); }>,
                  .samples = above_zero<sqrt>,
                  .onnx = "Sqrt",
                  .stablehlo = "sqrt"};

const OpDef kExp{.name = "exp",
                 .kind = OpKind::function,
                 .gradient = [](const Backward& op) { return op.dy * op.y; },
                 .reference = each<[](double x) { return std::exp(x); }>,
                 .samples = anywhere<exp>,
                 .onnx = "Exp",
                 .stablehlo = "exponential"};

const OpDef kExpm1{.name = "expm1",
                   .kind = OpKind::function,
                   .gradient = [](const Backward& op) { return op.dy * (op.y + 1); },
                   .reference = each<[](double x) { return std::expm1(x); }>,
                   .samples = anywhere<expm1>,
                   .stablehlo = "exponential_minus_one"};

const OpDef kLog{.name = "log",
                 .kind = OpKind::function,
                 .gradient = [](const Backward& op) { return op.dy / op.x(); },
                 .reference = each<[](double x) { return std::log(x); }>,
                 .samples = above_zero<log>,
                 .onnx = "Log",
                 .stablehlo = "log"};

const OpDef kSin{.name = "sin",
                 .kind = OpKind::function,
                 .gradient = [](const Backward& op) { return op.dy * cos(op.x()); },
                 .reference = each<[](double x) { return std::sin(x); }>,
                 .samples = anywhere<sin>,
                 .onnx = "Sin",
                 .stablehlo = "sine"};

const OpDef kCos{.name = "cos",
                 .kind = OpKind::function,
                 .gradient = [](const Backward& op) { return -op.dy * sin(op.x()); },
                 .reference = each<[](double x) { return std::cos(x); }>,
                 .samples = anywhere<cos>,
                 .onnx = "Cos",
                 .stablehlo = "cosine"};

const OpDef kTanh{.name = "tanh",
                  .kind = OpKind::function,
                  .gradient = [](const Backward& op) { return op.dy * (1 - square(op.y)); },
                  .reference = each<[](double x) { return std::tanh(x); }>,
                  .samples = anywhere<tanh>,
                  .onnx = "Tanh",
                  .stablehlo = "tanh"};

const OpDef kSigmoid{.name = "sigmoid",
                     .kind = OpKind::function,
                     .gradient = [](const Backward& op) { return op.dy * (op.y * (1 - op.y)); },
                     .reference = each<[](double x) { return 1 / (1 + std::exp(-x)); }>,
                     .samples = anywhere<sigmoid>,
                     .onnx = "Sigmoid",
                     .stablehlo = "logistic"};

const OpDef kRelu{.name = "relu",
                  .kind = OpKind::arithmetic,
                  .gradient = [](const Backward& op) { return where(op.y, op.dy, 0); },
                  .reference = each<[](double x) { return x < 0 ? 0 : x; }>,
                  .samples = anywhere<relu>,
                  .onnx = "Relu"};

const OpDef kRelu6{.name = "relu6",
                   .kind = OpKind::arithmetic,
                   .gradient = [](const Backward& op) { return where(op.y * (6 - op.y), op.dy, 0); },
                   .reference = each<[](double x) { return std::clamp(x, 0.0, 6.0); }>,
                   .samples = anywhere<[](const Input& x) { return relu6(x * 2); }>};

const OpDef kGelu{.name = "gelu",
                  .kind = OpKind::function,
                  .gradient = [](const Backward& op) { return op.dy * unary(kGeluSlope, op.x()); },
                  .reference = each<[](double x) { return x * normal_cdf(x); }>,
                  .samples = anywhere<gelu>};

const OpDef kGeluSlope{
    .name = "gelu_slope",
    .kind = OpKind::function,
    .gradient =
        [](const Backward& op) {
          return op.dy * (kNormalPeak * exp(-0.5 * square(op.x())) * (2 - square(op.x())));
        },
    .reference = each<[](double x) { return normal_cdf(x) + x * kNormalPeak * std::exp(-x * x / 2); }>,
    .samples = anywhere<gelu>};

const OpDef kFloor{.name = "floor",
                   .kind = OpKind::arithmetic,
                   .reference = each<[](double x) { return std::floor(x); }>,
                   .samples = anywhere<floor>,
                   .onnx = "Floor",
                   .stablehlo = "floor"};

// To the nearest number with 8 significant bits; a tie goes to the even one. Only a pass adds it.
const OpDef kRoundToBf16{
    .name = "round_to_bf16",
    .kind = OpKind::arithmetic,
    .reference = each<[](double x) {
      const auto bits = std::bit_cast<uint32_t>(static_cast<float>(x));
      return std::isnan(x) ? x : std::bit_cast<float>((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000);
    }>,
    .samples = anywhere<[](const Input& x) { return unary(kRoundToBf16, floor(x) * 0.5 + 129); }>};

// The same with 11 bits, in steps of at least 2^-24. What would round to 2^16 is infinite.
const OpDef kRoundToFp16{
    .name = "round_to_fp16",
    .kind = OpKind::arithmetic,
    .reference = each<[](double x) {
      if (std::abs(x) >= 65520) return x * INFINITY;
      const double step = std::exp2(std::max(std::logb(x), -14.0) - 10);
      return std::nearbyint(static_cast<float>(x) / step) * step;
    }>,
    .samples = anywhere<[](const Input& x) { return unary(kRoundToFp16, floor(x) * 0.5 + 1025); }>};

const OpDef kToF32{.name = "to_f32",
                   .kind = OpKind::arithmetic,
                   .reference = each<std::identity{}>,
                   .samples = there_and_back};

const OpDef kToI32{.name = "to_i32",
                   .kind = OpKind::arithmetic,
                   .reference = each<[](double x) {
                     return std::isnan(x) ? 0 : std::trunc(std::clamp<double>(x, INT32_MIN, INT32_MAX));
                   }>,
                   .samples = there_and_back};

// A moved pivot changes nothing here, so finite differences agree that no gradient flows through it.
const OpDef kStopGradient{.name = "stop_gradient",
                          .kind = OpKind::view,
                          .reference = each<std::identity{}>,
                          .samples = anywhere<[](const Input& x) {
                            const Value pivot = stop_gradient(x);
                            return exp(x - pivot) * exp(pivot);
                          }>};

Value abs(const Input& x) { return unary(kAbs, x); }
Value square(const Input& x) { return unary(kSquare, x); }
Value sqrt(const Input& x) { return unary(kSqrt, x); }
Value exp(const Input& x) { return unary(kExp, x); }
Value expm1(const Input& x) { return unary(kExpm1, x); }
Value log(const Input& x) { return unary(kLog, x); }
Value sin(const Input& x) { return unary(kSin, x); }
Value cos(const Input& x) { return unary(kCos, x); }
Value tanh(const Input& x) { return unary(kTanh, x); }
Value sigmoid(const Input& x) { return unary(kSigmoid, x); }
Value relu(const Input& x) { return unary(kRelu, x); }
Value relu6(const Input& x) { return unary(kRelu6, x); }
Value gelu(const Input& x) { return unary(kGelu, x); }
Value silu(const Input& x) { return x * sigmoid(x); }
Value hard_sigmoid(const Input& x) { return relu6({x + 3, x.place}) * (1.0 / 6); }
Value hard_swish(const Input& x) { return x * hard_sigmoid(x); }
Value floor(const Input& x) { return unary(kFloor, x); }
Value stop_gradient(const Input& x) { return OpCall("stop_gradient", x).add(kStopGradient, x.type()); }

Value cast(const Input& x, DType dtype) {
  const OpCall call("cast", x);
  if (x.dtype() == dtype) return x;
  return call.add(dtype == f32 ? kToF32 : kToI32, {dtype, x.shape()});
}

}  // namespace gradus
