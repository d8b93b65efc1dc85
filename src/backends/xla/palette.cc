#include "backends/xla/palette.h"

#include <fmt/format.h>

#include <array>
#include <atomic>
#include <bit>

#include "backends/xla/text.h"

namespace gradus::xla {
namespace {

constexpr int64_t kMaxChannels = 4;
constexpr int kSlotBits = 12;

/// A hash table that is never more than a sixteenth full.
class Colours {
 public:
  /// The number's place in the table, which it joins if it is new. kColours if there is no room.
  int64_t code_of(float number, float* table) {
    const auto bits = std::bit_cast<uint32_t>(number);
    for (size_t slot = bits * 0x9E3779B1U >> (32 - kSlotBits);; slot = (slot + 1) % slots_.size()) {
      if (slots_[slot] == 0) {
        if (count_ == Palette::kColours) return count_;
        table[count_] = number;
        slots_[slot] = ++count_;
      }
      if (std::bit_cast<uint32_t>(table[slots_[slot] - 1]) == bits) return slots_[slot] - 1;
    }
  }

 private:
  std::array<uint16_t, 1 << kSlotBits> slots_{};  // Each code + 1.
  uint16_t count_ = 0;
};

/// Enough to make a table small beside its bytes.
int64_t images_in_block(const Shape& images) {
  return ceil_div(32 * Palette::kColours, images[1] * images[2]);
}

int64_t table_size(const Shape& images) {
  return ceil_div(images[0], images_in_block(images)) * images[3] * Palette::kColours;
}

}  // namespace

bool Palette::suits(const TensorType& type) {
  return type.dtype == f32 && type.shape.size() == 4 && type.shape[3] <= kMaxChannels &&
         type.shape[0] >= images_in_block(type.shape);
}

bool Palette::encode(std::span<const float> numbers, const Shape& images, ThreadPool& pool) {
  const int64_t channels = images[3];
  const int64_t block = images_in_block(images) * images[1] * images[2] * channels;
  bytes.resize(numbers.size());
  tables.resize(table_size(images));
  std::atomic<bool> fits = true;
  pool.for_ranges(std::ssize(numbers), block, [&](int64_t begin, int64_t end, int /*thread*/) {
    std::array<Colours, kMaxChannels> colours;
    float* own_tables = &tables[begin / block * channels * kColours];
    for (int64_t pixel = begin; pixel < end && fits; pixel += channels) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int64_t code =
            colours[channel].code_of(numbers[pixel + channel], own_tables + channel * kColours);
        if (code == kColours) fits = false;
        bytes[pixel + channel] = static_cast<uint8_t>(code);
      }
    }
  });
  return fits;
}

std::string Palette::decoder(const Shape& images) {
  Text text;
  const Ssa codes{"%codes", "ui8", images};
  const Ssa all_tables{"%tables", "f32", {table_size(images)}};
  const auto along = [&](int axis) {
    return text.op("iota", {}, "i32", images, fmt::format("iota_dimension = {} : i64", axis));
  };
  const auto with = [&](std::string_view op, const Ssa& x, int64_t number) {
    return text.each(op, {x, text.like(static_cast<double>(number), x)});
  };
  const Ssa block = with("divide", along(0), images_in_block(images));
  const Ssa table = text.each("add", {with("multiply", block, images[3]), along(3)});
  const Ssa places = text.each("add", {with("multiply", table, kColours), text.convert(codes, "i32")});
  const Ssa numbers =
      text.op("gather", {all_tables, places}, "f32", images,
              "dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], "
              "index_vector_dim = 4>, slice_sizes = array<i64: 1>");
  return text.as_module({codes.declaration(), all_tables.declaration()}, {numbers});
}

}  // namespace gradus::xla
