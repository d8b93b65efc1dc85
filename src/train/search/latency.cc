#include "train/search/latency.h"

#include <algorithm>
#include <ranges>

#include "base/shape.h"
#include "base/stopwatch.h"
#include "train/device.h"
#include "train/model_settings.h"

namespace gradus {
namespace {

/// A slow spell of the machine can outlast many runs in a row, so everything is timed again in each round.
constexpr int kRounds = 4;
constexpr int kFewestRuns = 4;
constexpr double kPartSeconds = 0.002;
constexpr double kNetworkSeconds = 0.15;

struct Timed {
  void round(const Settings& settings, const BackendResources& resources) {
    const Graph graph;
    Shape one = input;
    one.insert(one.begin(), 1);
    const Tensor image({f32, one});
    const Value x = graph.placeholder("x", image.type());
    const std::vector<Fetch> fetches{assemble(model, Scope(graph), x, options).logits};
    const std::vector<Feed> feeds{{x, image}};
    Session session(graph, open_backend(settings, resources));
    session.run(feeds, fetches);
    const Stopwatch total;
    for (int run = 0; run < kFewestRuns || total.seconds() < seconds; ++run) {
      const Stopwatch watch;
      session.run(feeds, fetches);
      least = std::min(least, 1e3 * watch.seconds());
    }
  }

  Model model;
  Shape input;
  ModelOptions options;
  double seconds;
  double least = std::numeric_limits<double>::infinity();
};

Timed network(const Architecture& widths, const Settings& settings, const Shape& image) {
  Timed timed{model_of(settings), image, options_of(settings, image[2]), kNetworkSeconds};
  timed.options.widths = widths;
  return timed;
}

/// Equal for parts that do the same work.
std::string signature(const Timed& part) {
  std::string text = to_string(part.input);
  for (const Assembly::Layer& layer : census_of(part.model, part.input, part.options).layers)
    text += fmt::format("{}{}{}", layer.kind, to_string(layer.output), layer.parameters);
  return text;
}

}  // namespace

CostTable measure_latencies(const SearchSpace& space, const Settings& settings, const Shape& image,
                            const BackendResources& resources) {
  const ModelOptions options = options_of(settings, image[2]);
  std::map<std::string, Timed> distinct;
  std::vector<std::map<SearchSpace::Ends, const Timed*>> entries;
  for (const SearchSpace::Part& part : space.parts) {
    auto& own = entries.emplace_back();
    for (const SearchSpace::Ends& ends : space.all_ends(part) | std::views::join) {
      const Timed timed{part.at(ends.second), input_of(part, ends), options, kPartSeconds};
      own[ends] = &distinct.emplace(signature(timed), timed).first->second;
    }
  }
  Timed narrowest = network(space.architecture(space.narrowest()), settings, image);
  Timed widest = network(space.architecture(space.widest()), settings, image);
  for (int round = 0; round < kRounds; ++round) {
    narrowest.round(settings, resources);
    widest.round(settings, resources);
    for (auto& [text, timed] : distinct) timed.round(settings, resources);
  }

  CostTable table;
  for (const auto& own : entries) {
    auto& costs = table.parts.emplace_back();
    for (const auto& [ends, timed] : own) costs[ends] = timed->least;
  }
  const double low = table.of(space, space.narrowest());
  const double slope = (widest.least - narrowest.least) / (table.of(space, space.widest()) - low);
  const double scale =
      slope > 0 ? std::min(slope, 2.0) : 1;  // Where the two hardly differ, the slope is noise.
  for (auto& costs : table.parts) {
    for (auto& [ends, cost] : costs) cost *= scale;
  }
  table.rest = narrowest.least - scale * low;
  return table;
}

double measure_latency(const Architecture& widths, const Settings& settings, const Shape& image,
                       const BackendResources& resources) {
  Timed timed = network(widths, settings, image);
  for (int round = 0; round < kRounds; ++round) timed.round(settings, resources);
  return timed.least;
}

}  // namespace gradus
