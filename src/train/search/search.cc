#include "train/search/search.h"

#include <algorithm>

#include "train/search/latency.h"
#include "train/search/latency_file.h"
#include "train/setup/model.h"
#include "train/storage/run_files.h"

namespace gradus {
namespace {

/// By default the widest network must gain this much in the loss over the narrowest to be worth its cost.
constexpr double kLossOfSpan = 0.2;

CostTable latencies(const Search& search, const RunConfig& config, const Shape& image,
                    const BackendResources& resources) {
  const RunFiles files{config.run_dir};
  if (!files.folder.empty() && path_exists(files.marker()) && path_exists(files.latencies()))
    return read_latencies(files.latencies(), search.space, search.network);
  if (const auto path = config.search.latency_table)
    return read_latencies(*path, search.space, search.network);
  return measure_latencies(search.space, config, image, resources);
}

CostTable leaders_latencies(const Search& search, const RunConfig& config, const Shape& image,
                            const BackendResources& resources, const Ranks& ranks) {
  std::string text;
  if (ranks.leads())
    text = latency_text(latencies(search, config, image, resources), search.space, search.network);
  return parse_latencies(ranks.from_leader(text), "the latencies", search.space, search.network);
}

std::string network_in_words(const RunConfig& config, const Shape& image) {
  const auto factor = config.model.factor;
  return fmt::format("{}{} on {} x {} x {} with {} classes", config.model.name,
                     factor == 1 ? "" : fmt::format(" at factor {}", factor), image[0], image[1], image[2],
                     config.model.num_classes);
}

}  // namespace

std::optional<Search> Search::of(const RunConfig& config, const Shape& image,
                                 const BackendResources& resources, const Ranks& ranks) {
  if (!config.search.enabled) return std::nullopt;
  const Census widest = census_of(config, image);
  Search search{SearchSpace(widest.parts, config.search.share_masks), network_in_words(config, image),
                config.search.cost};
  if (search.space.narrowest() == search.space.widest()) {
    throw error(config.place("model.name"), "{} has no widths to search", config.model.name)
        .fix("choose mnist_cnn, or one of the FBNet models that `gradus models` lists");
  }
  search.costs = search.measure == "latency"
                     ? leaders_latencies(search, config, image, resources, ranks)
                     : CostTable::counted(search.space, options_of(config, image[2]), widest,
                                          search.measure == "flops" ? &Census::flops : &Census::parameters);
  search.weight = config.search.cost_weight.value_or(search.usual_weight());

  const std::optional<Budget> target = Budget::parse(config.search.target);
  if (!target) return search;
  const double least = search.cost(search.space.narrowest());
  search.target = target->amount * (1 + 1e-12);  // A sum that equals it may be rounded up.
  if (*search.target >= least) return search;
  throw error(config.place("search.target"), "{} is below the {} of the narrowest network", target->to_text(),
              search.in_words(least))
      .fix("raise it, or choose a smaller model or model.input_size");
}

double Search::span() const {
  const double most = cost(space.widest());
  return std::max({most - cost(space.narrowest()), most / 100, 1e-9});
}

double Search::usual_weight() const { return kLossOfSpan / span(); }

}  // namespace gradus
