#pragma once

#include <memory>

#include "base/communicator.h"
#include "gradus/ops.h"

namespace gradus {

struct Exchange {
  /// Never, so that no pass merges two on one rank and not on another.
  bool operator==(const Exchange&) const { return false; }

  std::shared_ptr<Communicator> ranks;
  bool overlaps = false;  ///< Whether it may go on while other steps are computed.
};

/// The sum of x over the ranks.
Value all_reduce(Value x, std::shared_ptr<Communicator> ranks);

/// The same where the scalar is not 0, on which all ranks must agree; else x. It is for results that are
/// needed long after they are known, since a back end may send them meanwhile. No other all-reduce may need
/// them, and they have no gradient.
Value late_all_reduce(Value x, Value is_wanted, std::shared_ptr<Communicator> ranks);

}  // namespace gradus
