#pragma once

#include "train/ranks/ranks.h"
#include "train/step/timeline.h"

// Ranks are split into process groups ("teams"): one for each norm group of a step, but at most one for each
// rank. A team takes whole groups, so batch norm sends nothing unless a step has fewer groups than there are
// ranks, and then only within a team.
namespace gradus {

struct Part {
  int64_t first = 0;
  int64_t count = 0;
};

/// One of the even parts of a total. None is larger than the first.
Part part_of(int64_t total, int64_t index, int64_t parts);

/// This rank's team. All ranks must call it together.
std::shared_ptr<Communicator> join_team(const RunConfig& config, const Ranks& ranks);

/// Which examples of a step each rank computes.
class Sharding {
 public:
  Sharding(const RunConfig& config, bool has_batch_norm, int ranks);

  /// It may have no examples.
  Position shard(const Position& step, int rank) const;
  /// The largest number of examples that any rank gets in a step.
  int64_t max_examples(const Timeline& timeline) const;
  int64_t largest_team() const;

 private:
  int64_t ranks_, group_, teams_;
};

}  // namespace gradus
