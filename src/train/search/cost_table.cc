#include "train/search/cost_table.h"

#include <ranges>

namespace gradus {

Shape input_of(const SearchSpace::Part& part, const SearchSpace::Ends& ends) {
  Shape input = part.own.input;
  input.back() = ends.first;
  return input;
}

CostTable CostTable::counted(const SearchSpace& space, const ModelOptions& options, const Census& widest,
                             int64_t Census::* quantity) {
  const auto millions = [&](const Census& census) { return static_cast<double>(census.*quantity) / 1e6; };
  CostTable table;
  for (const SearchSpace::Part& part : space.parts) {
    auto& costs = table.parts.emplace_back();
    for (const SearchSpace::Ends& ends : space.all_ends(part) | std::views::join)
      costs[ends] = millions(census_of(part.at(ends.second), input_of(part, ends), options));
  }
  table.rest = millions(widest) - table.of(space, space.widest());
  return table;
}

double CostTable::of(const SearchSpace& space, const SearchSpace::Choice& choice) const {
  double total = rest;
  for (size_t i = 0; i < parts.size(); ++i) total += parts[i].at(space.ends(space.parts[i], choice));
  return total;
}

Value CostTable::expected(const SearchSpace& space, const Values& shares) const {
  const Graph graph = shares[0].graph();
  Value total = constant(graph, rest);
  for (size_t i = 0; i < parts.size(); ++i) {
    const SearchSpace::Part& part = space.parts[i];
    const std::vector<std::vector<SearchSpace::Ends>> table = space.all_ends(part);
    std::vector<float> entries;
    for (const SearchSpace::Ends& ends : table | std::views::join)
      entries.push_back(static_cast<float>(parts[i].at(ends)));
    Value costs = constant(graph, Tensor::of(entries, {std::ssize(table), std::ssize(table[0])}));
    if (part.input && part.input != part.output) costs = costs * reshape(shares[*part.input], {-1, 1});
    if (part.output) costs = costs * shares[*part.output];
    total = total + sum(costs);
  }
  return total;
}

}  // namespace gradus
