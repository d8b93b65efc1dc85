#pragma once

#include "base/communicator.h"
#include "base/machine.h"
#include "gradus/session.h"
#include "train/storage/progress.h"

namespace gradus {

/// The processes of a run. All run the same loop, and rank 0 leads: it alone prints, and reads and writes the
/// run's folder. By default there is only this one.
class Ranks {
 public:
  Ranks() : Ranks(std::make_shared<Communicator>()) {}
  /// Finds out which of them share this one's host.
  explicit Ranks(std::shared_ptr<Communicator> all);

  const std::shared_ptr<Communicator>& all() const { return all_; }
  int rank() const { return all_->rank(); }
  int size() const { return all_->size(); }
  bool leads() const { return rank() == 0; }
  bool is_alone() const { return size() == 1; }
  int hosts() const { return hosts_; }
  int rank_on_host() const { return rank_on_host_; }

  /// What falls to this rank of its host's.
  const CpuBudget& cpus() const { return cpus_; }
  MemoryBudget memory() const;
  /// The CPUs that the launcher has on this host, and has bound no rank to.
  int unused_cpus() const { return unused_cpus_; }

  // All ranks must call each of these together.

  bool any(bool holds) const;
  int64_t least(int64_t own) const;
  MetricSums sum(const MetricSums& own) const;
  std::string from_leader(const std::string& text) const;
  void copy_from_leader(const std::vector<Variable>& variables, Session& session) const;
  void wait_for_all() const { all_->gather(""); }
  /// Whether any has got a signal. If so, each then holds that it has.
  bool agree_to_stop() const;

 private:
  std::shared_ptr<Communicator> all_;
  int hosts_ = 1;
  int on_host_ = 1;
  int rank_on_host_ = 0;
  int unused_cpus_ = 0;
  CpuBudget cpus_;
};

}  // namespace gradus
