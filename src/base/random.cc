#include "base/random.h"

#include <cmath>
#include <numbers>
#include <numeric>

namespace gradus {

uint64_t derive_key(uint64_t key, std::string_view name) {
  for (const char letter : name) key = threefry(key, static_cast<uint8_t>(letter));
  return key;
}

double Random::normal() {  // Box-Muller, from the two halves of one draw.
  const uint64_t both = bits();
  const double radius = std::sqrt(-2 * std::log(static_cast<double>((both >> 32) + 1) * 0x1p-32));
  return radius * std::cos(2 * std::numbers::pi * static_cast<uint32_t>(both) * 0x1p-32);
}

std::vector<int64_t> Random::permutation(int64_t count) {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[below(i + 1)]);
  return order;
}

}  // namespace gradus
