#pragma once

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

  int (*init_thread)(int*, char***, int wanted, int* granted);
  int (*finalize)();
  int (*abort)(Handle ranks, int status);
  int (*rank)(Handle ranks, int* rank);
  int (*size)(Handle ranks, int* size);
  int (*split)(Handle ranks, int team, int order, Handle* result);
  int (*all_reduce)(const void* from, void* to, int count, Handle type, Handle operation, Handle ranks);
  int (*start_all_reduce)(const void* from, void* to, int count, Handle type, Handle operation, Handle ranks,
                          Handle* request);
  int (*start_barrier)(Handle ranks, Handle* request);
  int (*broadcast)(void* data, int count, Handle type, int root, Handle ranks);
  int (*all_gather)(const void* from, int count, Handle type, void* to, const int* counts, const int* starts,
                    Handle to_type, Handle ranks);
  int (*test)(Handle* request, int* is_done, void* status);
  int (*wait)(Handle* request, void* status);

  Handle world, byte_type, float_type, double_type, sum;
  void* in_place;
  int* abort_delay;  ///< In seconds. Null if this version does not show it.
};

}  // namespace gradus
