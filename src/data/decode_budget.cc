#include "data/decode_budget.h"

#include "base/text.h"

namespace gradus {

PictureTooLarge::PictureTooLarge(const std::string& place, int64_t needed, int64_t allowed)
    : Error(error(place, "is too large: it takes {} to decode, and the memory limit leaves {}",
                  in_mebibytes(needed), in_mebibytes(allowed))
                .fix("raise memory_limit, or save the picture at a smaller size")),
      needed_bytes(needed) {}

void DecodeBudget::divide(int threads, int64_t allowance, int64_t spare) {
  const int64_t bonus = spare / 4 / threads;  // With room to spare, threads seldom wait for each other.
  allowance_ = allowance + bonus;
  shared_ = spare - threads * bonus;
}

void DecodeBudget::claim(int64_t bytes, const std::string& place, Turn& turn) {
  if (bytes > allowance_ + shared_) throw PictureTooLarge(place, bytes, allowance_ + shared_);
  if (bytes > allowance_ && !turn) turn = Turn(mutex_);
}

}  // namespace gradus
