#include "base/random.h"

#include <numbers>

#include "gradus/init.h"
#include "graph/op_call.h"
#include "ops/primitives.h"

namespace gradus {
namespace {

/// A source of numbers in [0, 1) that moves on with each run, by a counter of its own.
class Stream {
 public:
  Stream(const Graph& graph, std::optional<uint64_t> seed) {
    GraphData& data = GraphData::of(graph);
    const std::string name = fmt::format("random.{}", data.next_on_read.size());
    seed_ = seed ? threefry(data.seed, *seed) : derive_key(data.seed, name);
    counter_ = graph.variable(name, {i32, {1, 2}}, init::zeros());
    const Value next = counter_ + constant(graph, Tensor::of<int32_t>({1, 0}));
    data.next_on_read[GraphData::id(counter_)] = GraphData::id(next);
  }

  Value draw(const Shape& shape) { return keyed_uniform(counter_, shape, threefry(seed_, draws_++)); }

 private:
  Value counter_;
  uint64_t seed_;
  uint64_t draws_ = 0;
};

}  // namespace

const OpDef kKeyedUniform{
    .name = "keyed_uniform",
    .reference =
        [](const Evaluation& op) {
          const int64_t length = op.y.size() / op.x().shape[0];
          const auto word = [&](int64_t i) {
            return static_cast<uint32_t>(static_cast<int32_t>(op.x().values[i]));
          };
          for (int64_t i = 0; i < op.y.size(); ++i) {
            const int64_t row = i / length;
            const uint64_t key =
                threefry(op.attribute<uint64_t>(), uint64_t{word(2 * row + 1)} << 32 | word(2 * row));
            op.y.values[i] = (static_cast<uint32_t>(threefry(key, i % length)) >> 8) * 0x1p-24;
          }
        },
    .samples =
        [] {
          const auto scaled = [](const Values& x) {
            return x[1] * keyed_uniform(cast(x[0] * 64, i32), x[1].shape(), 7);
          };
          return Samples{{{{3, 2}, {3, 37}}, scaled}, {{{1, 2}, {5, 3}}, scaled}};
        }};

Value keyed_uniform(const Input& keys, const Shape& shape, uint64_t seed) {
  const OpCall call("random", keys);
  const int64_t rows = shape.empty() ? 1 : shape[0];
  if (keys.type() != TensorType{i32, {1, 2}} && keys.type() != TensorType{i32, {rows, 2}}) {
    throw call.error("needs i32 {} keys, but got {}", to_string(Shape{rows, 2}), describe(keys));
  }
  return call.add(kKeyedUniform, {f32, shape}, Attribute::of(seed));
}

Value random_uniform(const Graph& graph, const Shape& shape, const UniformOptions& options) {
  check_shape("random_uniform", shape);
  return Stream(graph, options.seed).draw(shape) * (options.high - options.low) + options.low;
}

Value random_normal(const Graph& graph, const Shape& shape, const NormalOptions& options) {  // Box-Muller.
  check_shape("random_normal", shape);
  Stream stream(graph, options.seed);
  const Value radius = sqrt(-2 * log(1 - stream.draw(shape)));
  return radius * cos(2 * std::numbers::pi * stream.draw(shape)) * options.stddev + options.mean;
}

}  // namespace gradus
