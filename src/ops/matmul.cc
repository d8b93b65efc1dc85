#include "ops/matmul.h"

#include "graph/op_call.h"

namespace gradus {
namespace {

Value product(Value a, Value b, MatmulSpec spec, const Shape& shape) {
  return add_node(kMatmul, {a, b}, {f32, shape}, Attribute::of(spec));
}

/// da = dy b^T and db = a^T dy, transposed if that input is.
Value matmul_gradient(const Backward& op) {
  const auto [ta, tb] = op.attribute<MatmulSpec>();
  const Shape& shape = op.x(op.wanted).shape();
  if (op.wanted == 0)
    return ta ? product(op.x(1), op.dy, {tb, true}, shape) : product(op.dy, op.x(1), {false, !tb}, shape);
  return tb ? product(op.dy, op.x(0), {true, ta}, shape) : product(op.x(0), op.dy, {!ta, false}, shape);
}

void matmul_reference(const Evaluation& op) {
  const Matmul m(op.attribute<MatmulSpec>(), op.x(0).shape, op.x(1).shape, op.y.shape);
  for (int64_t row = 0; row < m.batches * m.rows; ++row) {
    const double* a = &op.x(0).values[row / m.rows * m.rows * m.depth + row % m.rows * m.a_row()];
    const double* b = &op.x(1).values[row / m.rows * m.depth * m.columns];
    for (int64_t k = 0; k < m.depth; ++k) {
      for (int64_t j = 0; j < m.columns; ++j)
        op.y.values[row * m.columns + j] += a[k * m.a_depth()] * b[k * m.b_depth() + j * m.b_column()];
    }
  }
}

Samples matmul_samples() {
  const auto plain = [](const Values& x) { return matmul(x[0], x[1]); };
  return {{{{1, 1}, {1, 1}}, plain},
          {{{7, 13}, {13, 19}}, plain},
          {{{1, 300}, {300, 3}}, plain},
          {{{50, 3}, {3, 70}}, plain},
          {{{2, 3, 5, 7}, {7, 9}}, plain},
          {{{2, 3, 5, 7}, {2, 3, 7, 9}}, plain},
          {{{5, 7}, {3, 7, 2}}, plain},
          {{{2, 1, 5, 7}, {3, 7, 2}}, plain},
          {{{5, 3}, {7, 5}}, [](const Values& x) { return product(x[0], x[1], {true, true}, {3, 7}); }}};
}

Shape leading_axes(const Shape& matrices) { return {matrices.begin(), matrices.end() - 2}; }

Shape matrices_of(Shape leading, int64_t rows, int64_t columns) {
  leading.insert(leading.end(), {rows, columns});
  return leading;
}

}  // namespace

Matmul::Matmul(MatmulSpec spec, const Shape& a, const Shape& b, const Shape& result)
    : MatmulSpec(spec),
      batches(b.size() > 2 ? element_count(leading_axes(result)) : 1),
      columns(result.back()),
      rows(element_count(result) / (batches * columns)),
      depth(element_count(a) / (batches * rows)) {}

const OpDef kMatmul{.name = "matmul",
                    .kind = OpKind::contraction,
                    .batching = [](const Node& node) { return Batching{node.type.shape.size() > 2 ? 2 : 0}; },
                    .gradient = matmul_gradient,
                    .reference = matmul_reference,
                    .samples = matmul_samples};

Value matmul(const Input& a, const Input& b) {
  const OpCall call("matmul", a.place, {a, b});
  call.expect_f32();
  call.expect_rank_from(0, 2);
  call.expect_rank_from(1, 2);
  if (a.dim(-1) != b.dim(-2))
    throw call.error("the columns of {} do not match the rows of {}", describe(a), describe(b));
  const std::optional<Shape> leading = broadcast(leading_axes(a.shape()), leading_axes(b.shape()));
  if (!leading) throw call.error("the leading axes of {} and {} do not broadcast", describe(a), describe(b));
  const auto widened = [&](Value x) { return broadcast_to(x, matrices_of(*leading, x.dim(-2), x.dim(-1))); };
  const Value left = widened(a);
  return product(left, b.rank() == 2 ? Value(b) : widened(b), {},
                 matrices_of(*leading, a.dim(-2), b.dim(-1)));
}

}  // namespace gradus
