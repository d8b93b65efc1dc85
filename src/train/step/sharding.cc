#include "train/step/sharding.h"

#include <algorithm>

#include "base/shape.h"

namespace gradus {
namespace {

int64_t team_count(const RunConfig& config, int64_t ranks) {
  return std::clamp<int64_t>(config.batch_size / config.model.norm_group, 1, ranks);
}

/// The part of the ranks that holds this one.
int64_t team_of(int64_t rank, int64_t ranks, int64_t teams) { return rank * teams / ranks; }

}  // namespace

Part part_of(int64_t total, int64_t index, int64_t parts) {
  const int64_t first = ceil_div(index * total, parts);
  return {first, ceil_div((index + 1) * total, parts) - first};
}

std::shared_ptr<Communicator> join_team(const RunConfig& config, const Ranks& ranks) {
  return ranks.all()->split(
      static_cast<int>(team_of(ranks.rank(), ranks.size(), team_count(config, ranks.size()))));
}

Sharding::Sharding(const RunConfig& config, bool has_batch_norm, int ranks)
    : ranks_(ranks),
      group_(has_batch_norm ? config.model.norm_group : 1),
      teams_(has_batch_norm ? team_count(config, ranks) : ranks) {}

Position Sharding::shard(const Position& step, int rank) const {
  const int64_t team = team_of(rank, ranks_, teams_);
  const Part members = part_of(ranks_, team, teams_);
  const Part groups = part_of(ceil_div(step.count, group_), team, teams_);
  const int64_t begin = std::min(step.count, groups.first * group_);
  const int64_t end = std::min(step.count, (groups.first + groups.count) * group_);
  const Part own = part_of(end - begin, rank - members.first, members.count);

  Position shard = step;
  shard.first += begin + own.first;
  shard.offset_in_update += begin + own.first;
  shard.count = own.count;
  return shard;
}

int64_t Sharding::max_examples(const Timeline& timeline) const {
  int64_t most = 0;
  for (int rank = 0; rank < ranks_; ++rank)
    most = std::max(most, shard({.count = timeline.max_examples()}, rank).count);
  return most;
}

int64_t Sharding::largest_team() const { return ceil_div(ranks_, teams_); }

}  // namespace gradus
