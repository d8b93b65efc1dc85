#include "net/mpi/library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <bit>
#include <fstream>
#include <thread>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "base/files.h"

namespace gradus {
namespace {

constexpr const char* kName = "libmpi.so.40";

/// The programs that have started this one, the nearest first.
std::vector<fs::path> ancestors() {
  std::vector<fs::path> programs;
  for (int process = getppid(); process > 1;) {
    const fs::path folder = fs::path("/proc") / std::to_string(process);
    std::error_code hidden;
    programs.push_back(fs::read_symlink(folder / "exe", hidden));
    process = 0;
    std::ifstream status(folder / "status");
    for (std::string word; status >> word;) {
      if (word == "PPid:") status >> process;
    }
  }
  return programs;
}

/// The library should be of the launcher's own version. Under srun, PATH says which that is.
std::vector<std::string> usual_places() {
  std::vector<fs::path> launchers = ancestors();
  std::erase_if(launchers, [](const fs::path& program) {
    const std::string name = program.filename().string();
    return !name.starts_with("prte") && !name.starts_with("orte") && !name.starts_with("mpi");
  });
  for (const fs::path& folder : folders_in_variable("PATH")) {
    if (path_exists(folder / "mpirun")) launchers.push_back(folder / "mpirun");
  }
  std::vector<std::string> places;
  for (const fs::path& program : launchers) {
    for (const char* folder : {"lib", "lib64"}) {
      const fs::path library = program.parent_path().parent_path() / folder / kName;
      if (path_exists(library)) places.push_back(library.string());
    }
  }
  places.emplace_back(kName);
  return places;
}

Error unusable(std::string_view cause) {
  return error("mpi.library", "a launcher has started several processes, but Open MPI cannot be loaded: {}",
               cause)
      .fix(fmt::format(
          "use Open MPI's mpirun, or set mpi.library to its {}; for separate runs, set mpi.enabled to false",
          kName));
}

void* open_first(const std::vector<std::string>& places) {
  std::string first_failure;
  for (const std::string& place : places) {
    // Its own plug-ins need its symbols.
    if (void* library = dlopen(place.c_str(), RTLD_NOW | RTLD_GLOBAL)) return library;
    if (first_failure.empty()) first_failure = dlerror();
  }
  throw unusable(first_failure);
}

}  // namespace

MpiLibrary::MpiLibrary(const std::optional<std::string>& path)
    : in_place(std::bit_cast<void*>(uintptr_t{1})) {
  void* library = open_first(path ? std::vector{*path} : usual_places());
  const auto find = [&]<class Pointer>(Pointer& pointer, const char* name) {
    pointer = reinterpret_cast<Pointer>(dlsym(library, name));
    if (pointer == nullptr) throw unusable(fmt::format("{} lacks {}", path.value_or(kName), name));
  };
  find(world, "ompi_mpi_comm_world");
  find(byte_type, "ompi_mpi_byte");
  find(float_type, "ompi_mpi_float");
  find(double_type, "ompi_mpi_double");
  find(sum, "ompi_mpi_op_sum");
  find(init_thread, "MPI_Init_thread");
  find(finalize, "MPI_Finalize");
  find(abort, "MPI_Abort");
  find(rank, "MPI_Comm_rank");
  find(size, "MPI_Comm_size");
  find(split, "MPI_Comm_split");
  find(start_all_reduce, "MPI_Iallreduce");
  find(start_barrier, "MPI_Ibarrier");
  find(start_broadcast, "MPI_Ibcast");
  find(start_all_gather, "MPI_Iallgatherv");
  find(start_send, "MPI_Isend");
  find(probe, "MPI_Iprobe");
  find(receive, "MPI_Recv");
  find(free_request, "MPI_Request_free");
  find(test, "MPI_Test");
  abort_delay = static_cast<int*>(dlsym(library, "opal_abort_delay"));
}

void MpiLibrary::end_job(int status) const {
  if (abort_delay != nullptr) *abort_delay = 0;
  abort(world, status);
}

bool MpiLibrary::is_done(Handle& request) const {
  int flag = 0;
  call(&MpiLibrary::test, &request, &flag, nullptr);
  return flag != 0;
}

void MpiLibrary::wait(Handle& request, std::chrono::milliseconds spinning) const {
  for (const auto start = std::chrono::steady_clock::now(); !is_done(request);) {
    if (std::chrono::steady_clock::now() > start + spinning)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace gradus
