#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <thread>

#include "train/inference/prediction.h"

namespace gradus::serve {

/// Takes the requests of many threads through one Predictor. Those that arrive while it computes form its
/// next batch, so none waits for company.
class Batcher {
 public:
  /// It has either pictures or pixels.
  struct Job {
    int64_t size() const { return std::ssize(pictures) + std::ssize(pixels); }

    std::vector<EncodedPicture> pictures;
    std::vector<std::span<const float>> pixels;
    /// Called on the batcher's thread with a position in the job, and perhaps twice for the same one.
    std::function<void(int64_t position, const Prediction&)> take;
  };

  explicit Batcher(Predictor& predictor);

  /// Returns once the job is done, or throws what it alone has caused. If the queue is full, that is a
  /// Refusal.
  void run(const Job& job);

 private:
  struct Entry {
    const Job* job;
    std::promise<void> done;
  };

  /// The oldest job, and those after it that are of its kind and fit. Empty once it is asked to stop.
  std::deque<Entry> next_batch(const std::stop_token& stop);
  /// Removes each entry as it is answered.
  void predict(std::deque<Entry>& batch);
  void work(const std::stop_token& stop);

  Predictor& predictor_;
  int64_t batch_size_;
  std::mutex mutex_;
  std::condition_variable_any arrival_;
  std::deque<Entry> waiting_;
  int64_t waiting_pictures_ = 0;
  std::jthread worker_;
};

}  // namespace gradus::serve
