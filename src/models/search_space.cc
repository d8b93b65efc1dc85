#include "models/search_space.h"

#include <algorithm>

namespace gradus {
namespace {

std::vector<int64_t> listed(const Widths& widths) {
  std::vector<int64_t> all;
  for (int64_t width = widths.most; width >= widths.least; width -= widths.step)
    all.insert(all.begin(), width);
  return all;
}

}  // namespace

Model SearchSpace::Part::at(int64_t width) const {
  return {.name = own.name, .build = [part = own, width](Layers& s, Value x) {
            s.style = part.style;
            return part.build(s, x, width);
          }};
}

SearchSpace::SearchSpace(const std::vector<Assembly::Part>& of_model, bool shares) {
  for (const Assembly::Part& own : of_model) {
    Part part{own, own.follows ? parts.back().output : std::nullopt};
    if (own.widths) {
      const std::vector<int64_t> widths = listed(*own.widths);
      if (!shares || !own.widths->joins_input) masks.push_back({{}, widths});
      masks.back().layers.push_back(own.name);
      std::erase_if(masks.back().widths,
                    [&](int64_t width) { return std::ranges::count(widths, width) == 0; });
      part.output = masks.size() - 1;
    }
    parts.push_back(std::move(part));
  }
}

SearchSpace::Choice SearchSpace::widest() const {
  Choice choice;
  for (const Mask& mask : masks) choice.push_back(mask.widths.size() - 1);
  return choice;
}

Architecture SearchSpace::architecture(const Choice& choice) const {
  Architecture widths;
  for (size_t i = 0; i < masks.size(); ++i) {
    for (const std::string& layer : masks[i].layers) widths[layer] = masks[i].widths[choice[i]];
  }
  return widths;
}

SearchSpace::Ends SearchSpace::ends(const Part& part, const Choice& choice) const {
  const auto width = [&](size_t mask) { return masks[mask].widths[choice[mask]]; };
  return {part.input ? width(*part.input) : part.own.input.back(), part.output ? width(*part.output) : 0};
}

std::vector<std::vector<SearchSpace::Ends>> SearchSpace::all_ends(const Part& part) const {
  const size_t rows = part.input && part.input != part.output ? masks[*part.input].widths.size() : 1;
  const size_t columns = part.output ? masks[*part.output].widths.size() : 1;
  std::vector<std::vector<Ends>> table(rows);
  Choice choice = narrowest();
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) {
      if (part.input) choice[*part.input] = row;
      if (part.output) choice[*part.output] = column;
      table[row].push_back(ends(part, choice));
    }
  }
  return table;
}

}  // namespace gradus
