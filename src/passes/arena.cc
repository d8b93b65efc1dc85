#include "passes/arena.h"

#include <algorithm>

#include "base/memory.h"
#include "base/shape.h"

namespace gradus {

int64_t pack_blocks(std::vector<Block>& blocks) {  // Largest first, each into the lowest gap that fits.
  std::vector<Block*> largest_first;
  largest_first.reserve(blocks.size());
  for (Block& block : blocks) largest_first.push_back(&block);
  std::ranges::stable_sort(largest_first, std::greater(), &Block::bytes);

  std::vector<const Block*> by_offset;
  int64_t size = 0;
  for (Block* block : largest_first) {
    block->offset = 0;
    for (const Block* other : by_offset) {
      if (other->last_step < block->first_step || block->last_step < other->first_step) continue;
      if (other->offset >= block->offset + block->bytes) break;
      block->offset = std::max(block->offset, round_up(other->offset + other->bytes, kCacheLine));
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, block->offset, {}, &Block::offset), block);
    size = std::max(size, block->offset + block->bytes);
  }
  return size;
}

}  // namespace gradus
