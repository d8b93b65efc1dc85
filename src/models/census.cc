#include "models/census.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace gradus {

Census census_of(const Model& model, const Shape& image, const ModelOptions& options) {
  const Graph graph;
  const Scope scope(graph);
  Shape batch = image;
  batch.insert(batch.begin(), kBatch);
  const Value images = graph.placeholder("image", {f32, batch});
  Assembly assembly = assemble(model, scope, images, options);
  Census census{std::move(assembly.layers), std::move(assembly.parts), parameter_count(scope)};
  for (const Assembly::Layer& layer : census.layers) {
    census.flops += layer.flops.value_or(0);
    if (!layer.flops && std::ranges::count(census.uncounted, layer.kind) == 0)
      census.uncounted.emplace_back(layer.kind);
  }
  return census;
}

std::string to_text(const Census& census) {
  size_t longest = 5;
  for (const Assembly::Layer& layer : census.layers) longest = std::max(longest, layer.name.size());
  const auto line = [&](std::string_view name, std::string_view kind, std::string_view output,
                        std::string_view parameters, std::string_view flops) {
    return fmt::format("{:<{}}  {:<14}  {:<18} {:>11} {:>15}\n", name, longest, kind, output, parameters,
                       flops);
  };
  std::string text = line("layer", "kind", "output", "parameters", "FLOPs");
  for (const auto& [name, kind, output, parameters, flops] : census.layers) {
    text += line(name, kind, fmt::format("{}", fmt::join(output, " x ")), with_commas(parameters),
                 flops ? with_commas(*flops) : "-");
  }
  text += fmt::format("parameters: {}\nFLOPs: {} ({}) for one image", with_commas(census.parameters),
                      with_commas(census.flops), flops_in_words(census.flops));
  return text + (census.uncounted.empty() ? "" : ", not counting " + join(census.uncounted)) + "\n";
}

std::string flops_in_words(int64_t flops) {
  auto amount = static_cast<double>(flops);
  std::string_view prefix;
  for (const std::string_view larger : {"K", "M", "G"}) {
    if (amount < 1000) break;
    amount /= 1000;
    prefix = larger;
  }
  return fmt::format("{} {}FLOPs", std::round(amount * 100) / 100, prefix);
}

}  // namespace gradus
