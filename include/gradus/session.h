#pragma once

#include <memory>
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

struct Feed {
  Value placeholder;
  Tensor value;
};

using Fetch = std::variant<Value, Effect>;

/// The values that one run fetched. They are the caller's to keep.
class Results {
 public:
  Tensor operator[](Value fetched) const;

 private:
  friend class Session;
  struct Data;
  std::shared_ptr<Data> data_;
};

/// Holds the variables of a graph, and runs parts of it. The graph may grow meanwhile.
/// One thread uses a Session at a time.
class Session {
 public:
  explicit Session(const Graph& graph, std::shared_ptr<Backend> backend = cpu_backend());
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Computes what the fetches need, and no more. Every read of a variable sees its value from before
  /// the run. The first run of a set of fetches at a batch size compiles them; later ones replay that.
  Results run(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches);
  Tensor eval(Value value, const std::vector<Feed>& feeds = {});

  /// Compiles a run without starting it, and returns the bytes that the session then holds.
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
