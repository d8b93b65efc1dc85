#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>

namespace gradus {

/// The part of Open MPI that we call, found when the program runs, so that building needs none of it. In
/// every version of libmpi.so.40 a handle is a pointer, and a predefined one is the address of a symbol. A
/// call that fails ends the job.
struct MpiLibrary {
  using Handle = void*;

  /// Loads that file, or else the library of the launcher, or else the system's.
  explicit MpiLibrary(const std::optional<std::string>& path);

  /// Calls one of the functions below. The heartbeat has a thread of its own, and only one thread at a time
  /// may be inside MPI, so none of them waits for another rank.
  template <class Function, class... Arguments>
  void call(Function MpiLibrary::* function, Arguments... arguments) const {
    const std::scoped_lock lock(mutex);
    (this->*function)(arguments...);
  }
  bool is_done(Handle& request) const;
  /// Spins for so long, and then naps between its looks.
  void wait(Handle& request, std::chrono::milliseconds spinning = std::chrono::milliseconds(100)) const;

  /// Ends all ranks with that status, at once.
  void end_job(int status) const;

  mutable std::timed_mutex mutex;

  int (*init_thread)(int*, char***, int wanted, int* granted);
  int (*finalize)();
  int (*abort)(Handle ranks, int status);
  int (*rank)(Handle ranks, int* rank);
  int (*size)(Handle ranks, int* size);
  int (*split)(Handle ranks, int team, int order, Handle* result);
  int (*start_all_reduce)(const void* from, void* to, int count, Handle type, Handle operation, Handle ranks,
                          Handle* request);
  int (*start_barrier)(Handle ranks, Handle* request);
  int (*start_broadcast)(void* data, int count, Handle type, int root, Handle ranks, Handle* request);
  int (*start_all_gather)(const void* from, int count, Handle type, void* to, const int* counts,
                          const int* starts, Handle to_type, Handle ranks, Handle* request);
  int (*start_send)(const void* from, int count, Handle type, int rank, int tag, Handle ranks,
                    Handle* request);
  int (*probe)(int rank, int tag, Handle ranks, int* has_come, void* status);
  int (*receive)(void* to, int count, Handle type, int rank, int tag, Handle ranks, void* status);
  int (*free_request)(Handle* request);
  int (*test)(Handle* request, int* is_done, void* status);

  Handle world, byte_type, float_type, double_type, sum;
  void* in_place;
  int* abort_delay;  ///< In seconds. Null if this version does not show it.
};

}  // namespace gradus
