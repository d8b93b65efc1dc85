#include "base/random.h"

#include "backends/xla/lowering.h"

namespace gradus::xla {
namespace {

/// Unsigned 32-bit numbers, with the operators that Threefry's schedule takes.
struct Words {
  Words with(std::string_view op, const Words& other) const {
    return {text, text->each(op, {value, other.value})};
  }
  Words number(uint32_t same) const { return {text, text->like(same, value)}; }
  Words operator^(const Words& other) const { return with("xor", other); }
  Words operator^(uint32_t other) const { return *this ^ number(other); }
  Words operator+(const Words& other) const { return with("add", other); }
  Words operator+(uint32_t other) const { return *this + number(other); }
  Words operator>>(int bits) const { return with("shift_right_logical", number(bits)); }
  Words rotated(int bits) const { return with("shift_left", number(bits)).with("or", *this >> (32 - bits)); }

  Text* text;
  Ssa value;
};

struct Pair {
  Words low, high;
};

Pair encrypt(const Pair& key, Pair x) {
  const auto inject = [&](const Words& a, const Words& b) { x = {x.low + a, x.high + b}; };
  threefry_schedule(key.low, key.high, inject, [&](int bits) {
    x.low = x.low + x.high;
    x.high = x.high.rotated(bits) ^ x.low;
  });
  return x;
}

}  // namespace

Ssa lower_keyed_uniform(const Lowering& op) {
  Text& text = op.text;
  const int64_t rows = op.x[0].shape[0];
  const Shape all{rows, element_count(op.shape()) / rows};
  const Ssa keys = text.op("bitcast_convert", op.x, "ui32", op.x[0].shape);
  const auto column = [&](int64_t at) { return Words{&text, text.slice(keys, {0, at}, {1, 1}, {rows, 1})}; };
  const Pair given{column(0), column(1)};
  const auto seed = op.node.attribute.get<uint64_t>();
  const Pair key =
      encrypt({given.low.number(static_cast<uint32_t>(seed)), given.low.number(seed >> 32)}, given);

  const auto spread = [&](const Words& words) { return Words{&text, text.broadcast(words.value, all)}; };
  const Words position{&text, text.op("iota", {}, "ui32", all, "iota_dimension = 1 : i64")};
  const Words bits = encrypt({spread(key.low), spread(key.high)}, {position, position.number(0)}).low;
  const Ssa whole = text.convert((bits >> 8).value, "f32");
  return text.reshape(text.each("multiply", {whole, text.like(0x1p-24, whole)}), op.shape());
}

}  // namespace gradus::xla
