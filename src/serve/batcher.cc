#include "serve/batcher.h"

#include "serve/limits.h"

namespace gradus::serve {

// A larger batch would gain nothing, and would make its first requests wait for its last.
Batcher::Batcher(Predictor& predictor)
    : predictor_(predictor),
      batch_size_(int64_t{8} * predictor.threads()),
      worker_([this](const std::stop_token& stop) { work(stop); }) {}

void Batcher::run(const Job& job) {
  std::future<void> done;
  {
    const std::scoped_lock lock(mutex_);
    if (waiting_pictures_ + job.size() > kMaxWaitingPictures)
      throw Refusal(503, error("server", "its queue of {} pictures is full", kMaxWaitingPictures)
                             .fix("try again in a moment"));
    waiting_pictures_ += job.size();
    done = waiting_.emplace_back(&job).done.get_future();
  }
  arrival_.notify_one();
  done.get();
}

std::deque<Batcher::Entry> Batcher::next_batch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  arrival_.wait(lock, stop, [&] { return !waiting_.empty(); });
  std::deque<Entry> batch;
  for (int64_t size = 0; !waiting_.empty(); waiting_.pop_front()) {
    const Job& job = *waiting_.front().job;
    size += job.size();
    if (!batch.empty() && (size > batch_size_ || job.pixels.empty() != batch.front().job->pixels.empty()))
      break;
    waiting_pictures_ -= job.size();
    batch.push_back(std::move(waiting_.front()));
  }
  return batch;
}

void Batcher::predict(std::deque<Entry>& batch) {
  Job all;
  for (const Entry& entry : batch) {
    std::ranges::copy(entry.job->pictures, std::back_inserter(all.pictures));
    std::ranges::copy(entry.job->pixels, std::back_inserter(all.pixels));
  }
  int64_t position = 0;
  const auto take = [&](const Prediction& prediction) {
    batch.front().job->take(position, prediction);
    if (++position < batch.front().job->size()) return;
    batch.front().done.set_value();
    batch.pop_front();
    position = 0;
  };
  all.pixels.empty() ? predictor_.predict(all.pictures, take) : predictor_.predict_pixels(all.pixels, take);
}

void Batcher::work(const std::stop_token& stop) {
  for (std::deque<Entry> batch = next_batch(stop); !batch.empty(); batch = next_batch(stop)) {
    try {
      predict(batch);
    } catch (const std::exception&) {  // Each job that is left runs alone, so that only the culprit fails.
      for (Entry& entry : batch) {
        std::deque<Entry> alone;
        alone.push_back(std::move(entry));
        try {
          predict(alone);
        } catch (const std::exception&) {
          if (!alone.empty()) alone.front().done.set_exception(std::current_exception());
        }
      }
    }
  }
}

}  // namespace gradus::serve
