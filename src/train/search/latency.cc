#include "train/search/latency.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/shape.h"
#include "base/stopwatch.h"
#include "train/setup/device.h"
#include "train/setup/model.h"

namespace gradus {
namespace {

// A slow spell of the machine can last for seconds, so the runs of each timing are spread over the whole
// time.
constexpr int kRounds = 12;
constexpr int kPartsBetweenNetworks = 10;
constexpr int kFewestRuns = 3;
constexpr double kBurstSeconds = 0.001;
constexpr double kLoneNetworkSeconds = 2;

/// A network or a part of one, with the least time that it has taken.
struct Timed {
  Model model;
  Shape input;
  ModelOptions options;
  double least = std::numeric_limits<double>::infinity();
};

/// One thread, unless the settings ask for more. A single image gains little from them, and its time then
/// depends on how fast the cores answer each other, which varies widely.
BackendResources for_timing(const RunConfig& config, BackendResources resources) {
  if (!config.threads) resources.pool = std::make_shared<ThreadPool>(1);
  return resources;
}

/// Holds its weights and its compiled program.
class Timer {
 public:
  Timer(Timed& timed, const RunConfig& config, const BackendResources& resources)
      : timed_(timed), session_(graph_, open_backend(config, for_timing(config, resources))) {
    Shape one = timed.input;
    one.insert(one.begin(), 1);
    const Tensor image({f32, one});
    const Value x = graph_.placeholder("x", image.type());
    feeds_.push_back({x, image});
    fetches_.emplace_back(assemble(timed.model, Scope(graph_), x, timed.options).logits);
    session_.run(feeds_, fetches_)[std::get<Value>(fetches_[0])];
  }

  void run(double seconds) {
    const Stopwatch total;
    for (int count = 0; count < kFewestRuns || total.seconds() < seconds; ++count) {
      const Stopwatch watch;
      session_.run(feeds_, fetches_)[std::get<Value>(fetches_[0])];
      timed_.least = std::min(timed_.least, 1e3 * watch.seconds());
    }
  }

 private:
  Timed& timed_;
  Graph graph_;
  Session session_;
  std::vector<Feed> feeds_;
  std::vector<Fetch> fetches_;
};

Timed network(const Architecture& widths, const RunConfig& config, const Shape& image) {
  Timed timed{model_of(config), image, options_of(config, image[2])};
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

CostTable measure_latencies(const SearchSpace& space, const RunConfig& config, const Shape& image,
                            const BackendResources& resources) {
  const ModelOptions options = options_of(config, image[2]);
  std::map<std::string, Timed> distinct;
  std::vector<std::map<SearchSpace::Ends, const Timed*>> entries;
  for (const SearchSpace::Part& part : space.parts) {
    auto& own = entries.emplace_back();
    for (const SearchSpace::Ends& ends : space.all_ends(part) | std::views::join) {
      const Timed timed{part.at(ends.second), input_of(part, ends), options};
      own[ends] = &distinct.emplace(signature(timed), timed).first->second;
    }
  }
  Timed narrowest = network(space.architecture(space.narrowest()), config, image);
  Timed widest = network(space.architecture(space.widest()), config, image);
  std::array networks{Timer(narrowest, config, resources), Timer(widest, config, resources)};
  for (int round = 0, parts = 0; round < kRounds; ++round) {
    for (auto& [text, timed] : distinct) {
      Timer(timed, config, resources).run(kBurstSeconds);
      if (parts++ % kPartsBetweenNetworks > 0) continue;
      for (Timer& timer : networks) timer.run(10 * kBurstSeconds);
    }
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

double measure_latency(const Architecture& widths, const RunConfig& config, const Shape& image,
                       const BackendResources& resources) {
  Timed timed = network(widths, config, image);
  Timer(timed, config, resources).run(kLoneNetworkSeconds);
  return timed.least;
}

}  // namespace gradus
