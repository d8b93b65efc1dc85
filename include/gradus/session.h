#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "gradus/graph.h"

namespace gradus {

/// What compiles and runs a graph, and holds its variables. Each serves one Session.
class Backend;

struct CpuOptions {
  int threads = 0;  ///< 0: as many as the process's affinity and cgroup allow.
};

std::shared_ptr<Backend> cpu_backend(const CpuOptions& options = {});
/// Plain loops in double precision: slow, and the truth that other back ends are tested against.
std::shared_ptr<Backend> reference_backend();

/// For the devices that XLA drives.
struct DeviceOptions {
  std::optional<std::string> plugin;      ///< The file of a PJRT plugin. By default an installed one.
  bool preallocate = false;               ///< Whether a GPU's memory is reserved at once, and not on demand.
  std::optional<double> memory_fraction;  ///< Of a GPU's, that may be taken. By default 0.9.
  /// So many devices share each batch, and each has all the variables. 0: all that there are.
  int count = 1;
};

/// On "cpu", "gpu", "gpu:N", "xla" or "reference"; or "auto", a GPU if one can be used and else the CPU.
std::shared_ptr<Backend> device_backend(const std::string& device, const DeviceOptions& options = {});

struct Feed {
  Value placeholder;
  Tensor value;
};

using Fetch = std::variant<Value, Effect>;

/// The values that one run fetched. They are the caller's to keep. A GPU may still be computing them, and the
/// first use then waits.
class Results {
 public:
  Tensor operator[](Value fetched) const;

 private:
  friend class Session;
  struct Data;
  std::shared_ptr<Data> data_;
};

/// Holds the variables of a graph, and runs parts of it. The graph may grow meanwhile.
/// One thread uses a Session and its Results at a time.
class Session {
 public:
  /// The devices that the graph's scopes name are opened with the options, but one each.
  explicit Session(const Graph& graph, std::shared_ptr<Backend> backend = cpu_backend(),
                   const DeviceOptions& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Computes what the fetches need, and no more. Every read of a variable sees its value from before
  /// the run. The first run of a set of fetches at a batch size compiles them; later ones replay that.
  Results run(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches);
  Tensor eval(Value value, const std::vector<Feed>& feeds = {});

  /// Compiles a run without starting it. Returns an estimate of the bytes that the session then holds.
  int64_t prepare(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches);

  Tensor read(Variable variable);
  void write(Variable variable, const Tensor& value);
  /// Gives a variable its first value again. First use does so by itself.
  void initialize(Variable variable);

  /// Frees all memory and threads, as the destructor does. Any later use is an error.
  void close();

 private:
  class State;
  State& state();
  std::unique_ptr<State> state_;
};

}  // namespace gradus
