#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace gradus {

/// Processes that compute together. Each must make the same calls, in the same order. This class itself is a
/// process that is alone.
class Communicator {
 public:
  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  virtual int rank() const { return 0; }
  virtual int size() const { return 1; }

  /// Replaces each value with its sum over the ranks. All get the same bits.
  virtual void sum(std::span<float> /*values*/) {}
  virtual void sum(std::span<double> /*values*/) {}
  /// The same while the caller goes on. It must leave the values alone until finish_sums() returns.
  virtual void start_sum(std::span<float> /*values*/) {}
  virtual void finish_sums() {}

  /// Gives all the bytes of rank 0.
  virtual void broadcast(std::span<std::byte> /*bytes*/) {}
  /// Each rank's text. A rank sleeps here while it waits for the others.
  virtual std::vector<std::string> gather(const std::string& own) { return {own}; }
  /// The ranks that name the same team, in their order.
  virtual std::shared_ptr<Communicator> split(int /*team*/) { return std::make_shared<Communicator>(); }
};

}  // namespace gradus
