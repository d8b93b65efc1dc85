#include "graph/op_call.h"
#include "ops/primitives.h"

namespace gradus {
namespace {

Value product(Value a, Value b, MatmulSpec spec) {
  const Shape shape{a.dim(spec.transpose_a ? 1 : 0), b.dim(spec.transpose_b ? 0 : 1)};
  return add_node(kMatmul, {a, b}, {f32, shape}, Attribute::of(spec));
}

}  // namespace

const OpDef kMatmul{
    .name = "matmul",
    .kind = OpKind::contraction,
    .gradient =
        [](const Backward& op) {  // da = dy b^T and db = a^T dy, transposed if that input is.
          const auto [ta, tb] = op.attribute<MatmulSpec>();
          if (op.wanted == 0)
            return ta ? product(op.x(1), op.dy, {tb, true}) : product(op.dy, op.x(1), {false, !tb});
          return tb ? product(op.dy, op.x(0), {true, ta}) : product(op.x(0), op.dy, {!ta, false});
        },
    .reference =
        [](const Evaluation& op) {
          const auto [ta, tb] = op.attribute<MatmulSpec>();
          const Array& a = op.x(0);
          const Array& b = op.x(1);
          for (int64_t i = 0; i < op.y.shape[0]; ++i) {
            for (int64_t k = 0; k < a.shape[ta ? 0 : 1]; ++k) {
              for (int64_t j = 0; j < op.y.shape[1]; ++j) {
                op.y.values[op.y.at(i, j)] +=
                    a.values[ta ? a.at(k, i) : a.at(i, k)] * b.values[tb ? b.at(j, k) : b.at(k, j)];
              }
            }
          }
        },
    .samples =
        [] {
          const auto plain = [](const Values& x) { return matmul(x[0], x[1]); };
          return Samples{
              {{{1, 1}, {1, 1}}, plain},
              {{{7, 13}, {13, 19}}, plain},
              {{{1, 300}, {300, 3}}, plain},
              {{{50, 3}, {3, 70}}, plain},
              {{{5, 3}, {7, 5}}, [](const Values& x) { return product(x[0], x[1], {true, true}); }}};
        }};

Value matmul(const Input& a, const Input& b) {
  const OpCall call("matmul", a.place, {a, b});
  call.expect_f32();
  call.expect_axes(0, "M, K");
  call.expect_axes(1, "K, N");
  if (a.dim(1) != b.dim(0)) {
    throw call.error("the columns of {} do not match the rows of {}", describe(a), describe(b));
  }
  return product(a, b, {});
}

}  // namespace gradus
