#pragma once

#include "base/files.h"
#include "train/search/cost_table.h"

// latency.json. `network` says what the table is for: the model, the size of its images and its classes.
namespace gradus {

std::string latency_text(const CostTable& table, const SearchSpace& space, const std::string& network);
/// Refuses a table for another network, and one that lacks a timing that the space needs.
CostTable parse_latencies(const std::string& text, const std::string& place, const SearchSpace& space,
                          const std::string& network);
CostTable read_latencies(const fs::path& path, const SearchSpace& space, const std::string& network);

}  // namespace gradus
