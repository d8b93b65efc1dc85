#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>

#include "gradus/session.h"
#include "passes/program.h"

namespace gradus {

/// A device has too little memory for a program. No variable has changed.
struct DeviceMemoryError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Executable {
 public:
  /// Waits for a run that is under way, and fills its outputs.
  using PendingResults = std::function<void(std::span<const Tensor> outputs)>;

  virtual ~Executable() = default;
  /// Reads the feeds, fills the outputs and makes the stores, each in the order of its Program.
  /// A device that computes while the caller goes on returns the means to get the outputs instead.
  virtual PendingResults run(std::span<const Feed> feeds, std::span<const Tensor> outputs) = 0;
};

/// The host memory that a program takes, beside its variables and feeds.
struct Footprint {
  int64_t compiled = 0;  ///< Its kernels and their plans, which stay as long as it does.
  int64_t working = 0;   ///< The arena of a run, which all programs share.
};

/// Variables are known by their position in the Graph. Each is written before a program uses it.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual std::unique_ptr<Executable> compile(const Program& program) = 0;
  virtual Tensor read(int variable) const = 0;
  virtual void write(int variable, const Tensor& value) = 0;
  /// Says that the variable's value is not needed until a program has stored one.
  virtual void clear(int variable, const TensorType& type) = 0;
  /// Whether it is asynchronous: a run returns PendingResults to wait on.
  virtual bool is_async() const { return false; }
  /// What the variables and the programs compiled so far hold.
  virtual int64_t planned_bytes() const = 0;
  /// Compiles the program and returns its Footprint. A back end that does not plan its memory returns zeros.
  virtual Footprint footprint(const Program&) const { return {}; }
};

/// The same back end, with a pass in front of it.
std::shared_ptr<Backend> with_pass(std::shared_ptr<Backend> backend, ProgramPass pass);

/// A back end that keeps its variables in host memory. They never move once written.
class HostBackend : public Backend {
 public:
  Tensor read(int variable) const override { return variables_.at(variable).clone(); }
  void write(int variable, const Tensor& value) override;
  void clear(int variable, const TensorType& type) override { variables_.try_emplace(variable, type); }
  int64_t planned_bytes() const override;

  std::byte* address(int variable) const { return variables_.at(variable).bytes().data(); }

 private:
  std::map<int, Tensor> variables_;
};

}  // namespace gradus
