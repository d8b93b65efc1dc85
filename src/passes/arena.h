#pragma once

#include <cstdint>
#include <vector>

namespace gradus {

/// Memory that is in use from one step to another, both included.
struct Block {
  int64_t bytes = 0;
  int first_step = 0;
  int last_step = 0;
  int64_t offset = 0;
};

/// Gives each block an offset, on a cache line, so that blocks in use at the same time do not overlap.
/// Returns the size of the arena that holds them.
int64_t pack_blocks(std::vector<Block>& blocks);

}  // namespace gradus
