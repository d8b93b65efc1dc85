#pragma once

#include <map>

#include "train/inference/network.h"

namespace gradus {

using NormStatistics = std::map<std::string, std::vector<double>>;

/// Each running statistic of a network in training mode, as its plain mean over the first batches of an
/// epoch: what PyTorch's swa_utils.update_bn gives. Empty without batch norm.
NormStatistics measure_norm_statistics(Network& network, int64_t most_batches);

}  // namespace gradus
