#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "net/mpi/library.h"

namespace gradus {

/// Sums many tensors over the ranks, as one stream that is cut into buckets. The cuts depend on the tensors'
/// sizes alone, never on timing, so a run repeats bit for bit. It has no thread: the buckets move on
/// whenever MPI is called.
class Buckets {
 public:
  static constexpr int64_t kFloats = 1 << 18;
  static constexpr int64_t kMaxUnderWay = 8;

  Buckets(const MpiLibrary& mpi, MpiLibrary::Handle ranks) : mpi_(mpi), ranks_(ranks) {}

  void add(std::span<float> values);
  /// Returns once all that was added holds its sums.
  void finish();

 private:
  // Open MPI takes a slower way for a sum in place.
  struct Bucket {
    std::vector<float> terms, sums;
    MpiLibrary::Handle request = nullptr;
  };
  /// A place in the stream.
  struct Cursor {
    size_t tensor = 0;
    size_t offset = 0;
  };

  /// At most so many values from there on, of one tensor.
  std::span<float> advance(Cursor& cursor, size_t most) const;
  void send_while_there_are(int64_t floats);
  void unpack_oldest();

  const MpiLibrary& mpi_;
  MpiLibrary::Handle ranks_;
  std::vector<std::span<float>> tensors_;
  Cursor packed_, unpacked_;
  int64_t unsent_floats_ = 0;
  std::array<Bucket, kMaxUnderWay> buckets_;
  int64_t sent_ = 0;
  int64_t received_ = 0;
};

}  // namespace gradus
