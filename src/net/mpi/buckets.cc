#include "net/mpi/buckets.h"

#include <algorithm>

namespace gradus {

void Buckets::add(std::span<float> values) {
  tensors_.push_back(values);
  unsent_floats_ += std::ssize(values);
  while (received_ < sent_ && mpi_.is_done(buckets_[received_ % kMaxUnderWay].request)) unpack_oldest();
  send_while_there_are(kFloats);
}

void Buckets::finish() {
  for (send_while_there_are(1); received_ < sent_; send_while_there_are(1)) {
    mpi_.wait(buckets_[received_ % kMaxUnderWay].request);
    unpack_oldest();
  }
  tensors_.clear();
  packed_ = unpacked_ = {};
  sent_ = received_ = 0;
}

std::span<float> Buckets::advance(Cursor& cursor, size_t most) const {
  const std::span<float> rest = tensors_[cursor.tensor].subspan(cursor.offset);
  cursor = rest.size() <= most ? Cursor{cursor.tensor + 1, 0} : Cursor{cursor.tensor, cursor.offset + most};
  return rest.first(std::min(most, rest.size()));
}

void Buckets::send_while_there_are(int64_t floats) {
  while (unsent_floats_ >= floats && sent_ - received_ < kMaxUnderWay) {
    Bucket& bucket = buckets_[sent_++ % kMaxUnderWay];
    const int64_t count = std::min(kFloats, unsent_floats_);
    unsent_floats_ -= count;
    bucket.terms.resize(count);
    bucket.sums.resize(count);
    for (auto at = bucket.terms.begin(); at != bucket.terms.end();)
      at = std::ranges::copy(advance(packed_, bucket.terms.end() - at), at).out;
    mpi_.call(&MpiLibrary::start_all_reduce, bucket.terms.data(), bucket.sums.data(), static_cast<int>(count),
              mpi_.float_type, mpi_.sum, ranks_, &bucket.request);
  }
}

void Buckets::unpack_oldest() {
  for (std::span<const float> sums = buckets_[received_++ % kMaxUnderWay].sums; !sums.empty();) {
    const std::span<float> values = advance(unpacked_, sums.size());
    std::ranges::copy(sums.first(values.size()), values.begin());
    sums = sums.subspan(values.size());
  }
}

}  // namespace gradus
