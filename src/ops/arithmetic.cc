#include <cmath>

#include "graph/op_call.h"
#include "ops/primitives.h"

// Element-wise ops of several inputs. Their gradients have the result's shape: autodiff sums them back.
namespace gradus {
namespace {

/// Input `input`, read as if it had the result's shape.
std::vector<double> spread(const Evaluation& op, int input) {
  const Shape strides = broadcast_strides(op.x(input).shape, op.y.shape);
  std::vector<double> values(op.y.size());
  for (int64_t i = 0; i < op.y.size(); ++i)
    values[i] = op.x(input).values[strided_offset(i, op.y.shape, strides)];
  return values;
}

/// i32 arithmetic wraps around, as the hardware's does.
template <auto kFunction>
void each_pair(const Evaluation& op) {
  const std::vector<double> a = spread(op, 0);
  const std::vector<double> b = spread(op, 1);
  for (int64_t i = 0; i < op.y.size(); ++i) {
    op.y.values[i] =
        op.node.type.dtype == f32
            ? kFunction(a[i], b[i])
            : static_cast<int32_t>(kFunction(static_cast<int64_t>(a[i]), static_cast<int64_t>(b[i])));
  }
}

using Binary = Value (*)(const Operand&, const Operand&);

/// Each way of broadcasting, with lengths around a vector's.
template <Binary kBuild, bool kTakesIntegers = true>
Samples pairs() {
  const auto build = [](const Values& x) { return kBuild(x[0], x[1]); };
  Samples samples{{{{3, 67}, {3, 67}}, build}, {{{2, 3, 5, 3}, {3}}, build},
                  {{{4, 1}, {1, 9}}, build},   {{{}, {7}}, build},
                  {{{}, {}}, build},           {{{2, 1, 1, 24}, {2, 3, 2, 24}}, build}};
  if (kTakesIntegers) {
    samples.push_back({{{9, 8}, {8}}, [](const Values& x) {
                         return cast(kBuild(cast(x[0] * 4, i32), cast(x[1] * 4, i32)), f32) * x[0];
                       }});
  }
  return samples;
}

/// The two operands as values of one type; a number follows the other operand, or else `context`.
Values as_values(std::string_view name, const Operand& a, const Operand& b, Value context = {}) {
  const Operand& first = a.number ? b : a;
  if (!first.number) context = first.value;
  const OpCall call(name, a.place, {context});
  const auto value_of = [&](const Operand& x) {
    if (!x.number) return x.value;
    const bool integer = context.dtype() == i32;
    return constant(context.graph(),
                    integer ? Tensor(exact_i32(call.place(), *x.number)) : Tensor(*x.number));
  };
  const Values values{value_of(a), value_of(b)};
  const OpCall both(name, a.place, values);
  if (values[0].dtype() != values[1].dtype()) {
    throw both.error("{} and {} differ in type", describe(values[0]), describe(values[1]))
        .fix("cast one of them");
  }
  return values;
}

Value add_broadcasting(const OpDef& op, std::source_location place, const Values& inputs, DType result) {
  const OpCall call(op.name, place, inputs);
  Shape shape;
  for (const Value input : inputs) {
    const std::optional<Shape> joint = broadcast(shape, input.shape());
    if (!joint) {
      throw call.error("the shapes {} and {} do not broadcast", to_string(shape), to_string(input.shape()))
          .fix("counted from the last axis, sizes must be equal or 1");
    }
    shape = *joint;
  }
  return call.add(op, {result, shape});
}

Value binary(const OpDef& op, const Operand& a, const Operand& b) {
  const Values inputs = as_values(op.name, a, b);
  if (&op == &kDivide) OpCall(op.name, a.place, inputs).expect_f32();
  const bool compares = &op == &kLess || &op == &kEqual;
  return add_broadcasting(op, a.place, inputs, compares ? f32 : inputs[0].dtype());
}

/// The gradient of a maximum or minimum goes to the winner; a tie shares it.
Value to_winner(const Backward& op) {
  const Value won = equal(op.x(op.wanted), op.y);
  return op.dy * (won - 0.5 * equal(op.x(0), op.x(1)));
}

}  // namespace

const OpDef kAdd{.name = "add",
                 .kind = OpKind::arithmetic,
                 .gradient = [](const Backward& op) { return op.dy; },
                 .reference = each_pair<[](auto a, auto b) { return a + b; }>,
                 .samples = pairs<&operator+ >,
                 .stablehlo = "add"};

const OpDef kSubtract{.name = "subtract",
                      .kind = OpKind::arithmetic,
                      .gradient = [](const Backward& op) { return op.wanted == 0 ? op.dy : -op.dy; },
                      .reference = each_pair<[](auto a, auto b) { return a - b; }>,
                      .samples = pairs<static_cast<Binary>(operator-)>,
                      .onnx = "Sub",
                      .stablehlo = "subtract"};

const OpDef kMultiply{.name = "multiply",
                      .kind = OpKind::arithmetic,
                      .gradient = [](const Backward& op) { return op.dy * op.x(1 - op.wanted); },
                      .reference = each_pair<[](auto a, auto b) { return a * b; }>,
                      .samples = pairs<&operator*>,
                      .stablehlo = "multiply"};

const OpDef kDivide{
    .name = "divide",
    .kind = OpKind::function,
    .gradient = [](const Backward& op) { return (op.wanted == 0 ? op.dy : -op.dy * op.y) / op.x(1); },
    .reference = each_pair<[](auto a, auto b) { return a / b; }>,
    .samples = pairs<&operator/, false>,
    .stablehlo = "divide"};

const OpDef kMaximum{.name = "maximum",
                     .kind = OpKind::arithmetic,
                     .gradient = to_winner,
                     .reference = each_pair<[](auto a, auto b) { return a < b || std::isnan(b) ? b : a; }>,
                     .samples = pairs<maximum>,
                     .onnx = "Max",
                     .stablehlo = "maximum"};

const OpDef kMinimum{.name = "minimum",
                     .kind = OpKind::arithmetic,
                     .gradient = to_winner,
                     .reference = each_pair<[](auto a, auto b) { return b < a || std::isnan(b) ? b : a; }>,
                     .samples = pairs<minimum>,
                     .onnx = "Min",
                     .stablehlo = "minimum"};

const OpDef kLess{.name = "less",
                  .kind = OpKind::arithmetic,
                  .reference = each_pair<[](auto a, auto b) { return a < b ? 1 : 0; }>,
                  .samples = pairs<less>};

const OpDef kEqual{.name = "equal",
                   .kind = OpKind::arithmetic,
                   .reference = each_pair<[](auto a, auto b) { return a == b ? 1 : 0; }>,
                   .samples = pairs<equal>};

const OpDef kWhere{.name = "where",
                   .kind = OpKind::arithmetic,
                   .gradient =
                       [](const Backward& op) {
                         if (op.wanted == 0) return Value();
                         return op.wanted == 1 ? where(op.x(0), op.dy, 0) : where(op.x(0), 0, op.dy);
                       },
                   .reference =
                       [](const Evaluation& op) {
                         const std::array x{spread(op, 0), spread(op, 1), spread(op, 2)};
                         for (int64_t i = 0; i < op.y.size(); ++i)
                           op.y.values[i] = x[0][i] > 0 ? x[1][i] : x[2][i];
                       },
                   .samples =
                       [] {
                         const auto build = [](const Values& x) { return where(x[0], x[1], x[2]); };
                         return Samples{{{{3, 23}, {3, 23}, {3, 23}}, build}, {{{5, 1}, {7}, {}}, build}};
                       }};

Value operator+(const Operand& a, const Operand& b) { return binary(kAdd, a, b); }
Value operator-(const Operand& a, const Operand& b) { return binary(kSubtract, a, b); }
Value operator*(const Operand& a, const Operand& b) { return binary(kMultiply, a, b); }
Value operator/(const Operand& a, const Operand& b) { return binary(kDivide, a, b); }
Value operator-(const Input& x) { return x * -1; }
Value maximum(const Operand& a, const Operand& b) { return binary(kMaximum, a, b); }
Value minimum(const Operand& a, const Operand& b) { return binary(kMinimum, a, b); }
Value less(const Operand& a, const Operand& b) { return binary(kLess, a, b); }
Value greater(const Operand& a, const Operand& b) { return less(b, a); }
Value equal(const Operand& a, const Operand& b) { return binary(kEqual, a, b); }

Value where(const Input& condition, const Operand& a, const Operand& b) {
  OpCall("where", condition).expect_f32();
  const Values choices = as_values("where", a, b, condition);
  return add_broadcasting(kWhere, condition.place, {condition, choices[0], choices[1]}, choices[0].dtype());
}

}  // namespace gradus
