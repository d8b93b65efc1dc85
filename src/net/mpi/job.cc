#include "net/mpi/job.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/machine.h"
#include "net/mpi/buckets.h"
#include "net/mpi/heartbeat.h"

namespace gradus {
namespace {

using Handle = MpiLibrary::Handle;
using namespace std::chrono_literals;

const MpiLibrary* joined = nullptr;

std::unique_ptr<Heartbeat> heartbeat;

/// Starts a collective, and waits for it.
template <class Function, class... Arguments>
void complete(const MpiLibrary& mpi, Function function, Arguments... arguments) {
  Handle request = nullptr;
  mpi.call(function, arguments..., &request);
  mpi.wait(request);
}

/// Spinning would take a core from a rank that still has long work to do.
void sleep_until_all_come(const MpiLibrary& mpi, Handle ranks) {
  Handle request = nullptr;
  mpi.call(&MpiLibrary::start_barrier, ranks, &request);
  mpi.wait(request, 2ms);
}

class MpiCommunicator : public Communicator {
 public:
  MpiCommunicator(const MpiLibrary& mpi, Handle ranks) : mpi_(mpi), ranks_(ranks), buckets_(mpi, ranks) {
    mpi.call(&MpiLibrary::rank, ranks, &rank_);
    mpi.call(&MpiLibrary::size, ranks, &size_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void sum(std::span<float> values) override { sum_as(mpi_.float_type, values.data(), values.size()); }
  void sum(std::span<double> values) override { sum_as(mpi_.double_type, values.data(), values.size()); }
  void start_sum(std::span<float> values) override { buckets_.add(values); }
  void finish_sums() override { buckets_.finish(); }

  void broadcast(std::span<std::byte> bytes) override {
    constexpr size_t kMaxAtOnce = 1 << 30;
    for (size_t first = 0; first < bytes.size(); first += kMaxAtOnce) {
      complete(mpi_, &MpiLibrary::start_broadcast, &bytes[first],
               static_cast<int>(std::min(kMaxAtOnce, bytes.size() - first)), mpi_.byte_type, 0, ranks_);
    }
  }

  std::vector<std::string> gather(const std::string& own) override {
    sleep_until_all_come(mpi_, ranks_);
    std::vector<double> lengths(size_);
    lengths[rank_] = static_cast<double>(own.size());
    sum(lengths);
    std::vector<int> counts;
    std::vector<int> starts{0};
    for (const double length : lengths) starts.push_back(starts.back() + counts.emplace_back(length));
    std::string all(starts.back(), '\0');
    complete(mpi_, &MpiLibrary::start_all_gather, own.data(), counts[rank_], mpi_.byte_type, all.data(),
             counts.data(), starts.data(), mpi_.byte_type, ranks_);
    std::vector<std::string> texts;
    texts.reserve(size_);
    for (int rank = 0; rank < size_; ++rank) texts.push_back(all.substr(starts[rank], counts[rank]));
    return texts;
  }

  std::shared_ptr<Communicator> split(int team) override {
    Handle members = nullptr;
    sleep_until_all_come(mpi_, ranks_);  // MPI has no split that does not wait.
    mpi_.call(&MpiLibrary::split, ranks_, team, rank_, &members);
    return std::make_shared<MpiCommunicator>(mpi_, members);
  }

 private:
  void sum_as(Handle type, void* values, size_t count) {
    complete(mpi_, &MpiLibrary::start_all_reduce, mpi_.in_place, values, static_cast<int>(count), type,
             mpi_.sum, ranks_);
  }

  const MpiLibrary& mpi_;
  Handle ranks_;
  int rank_ = 0;
  int size_ = 0;
  Buckets buckets_;
};

[[noreturn]] void give_up_joining(const Launch& launch, double seconds) {
  const std::string missing = launch.size == 2 ? fmt::format("rank {} has not joined", 1 - launch.rank)
                                               : "the ranks that print no such error have not joined";
  fmt::println(stderr,
               "error: rank {} on {}: {} within {:g} s\n  fix: start gradus on every rank, or raise "
               "mpi.timeout_seconds",
               launch.rank, host_name(), missing, seconds);
  std::this_thread::sleep_for(1s);  // The launcher ends the others as soon as one has ended.
  std::_Exit(1);
}

}  // namespace

std::shared_ptr<Communicator> join_job(const Launch& launch, const std::optional<std::string>& library,
                                       double timeout_seconds) {
  static const MpiLibrary kMpi(library);
  std::promise<void> has_joined;
  const std::jthread watch([&, joining = has_joined.get_future()] {
    if (joining.wait_for(std::chrono::duration<double>(timeout_seconds)) == std::future_status::timeout)
      give_up_joining(launch, timeout_seconds);
  });
  constexpr int kOneThreadAtATime = 2;
  int granted = 0;
  kMpi.init_thread(nullptr, nullptr, kOneThreadAtATime, &granted);
  joined = &kMpi;
  // A rank that loses a socket aborts. If it did so at once, the launcher could blame it, and not the dead
  // one.
  if (kMpi.abort_delay != nullptr && *kMpi.abort_delay == 0) *kMpi.abort_delay = 2;
  has_joined.set_value();

  auto ranks = std::make_shared<MpiCommunicator>(kMpi, kMpi.world);
  if (ranks->size() != launch.size) {
    throw error("MPI", "the launcher has started {} processes, but Open MPI knows of {}", launch.size,
                ranks->size())
        .fix("use Open MPI's own mpirun, or srun --mpi=pmix; for separate runs, set mpi.enabled to false");
  }
  heartbeat = std::make_unique<Heartbeat>(kMpi, ranks->rank(), ranks->gather(host_name()), timeout_seconds);
  return ranks;
}

void leave_job() {
  if (joined == nullptr) return;
  sleep_until_all_come(*joined, joined->world);
  heartbeat.reset();
  std::exchange(joined, nullptr)->finalize();
}

void abort_job(int status) {
  if (joined == nullptr) return;
  heartbeat.reset();
  joined->end_job(status);
}

}  // namespace gradus
