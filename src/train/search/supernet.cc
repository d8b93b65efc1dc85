#include "train/search/supernet.h"

#include "nn/channel_mask.h"
#include "train/search/search.h"

namespace gradus {
namespace {

// The controller's gains, in usual weights for a miss of the whole span.
constexpr double kProportionalGain = 10;
constexpr double kIntegralGain = 1;

std::map<std::string, Value> masks_from(const SearchSpace& space, const Values& shares) {
  std::map<std::string, Value> masks;
  for (size_t i = 0; i < shares.size(); ++i) {
    const auto& [layers, widths] = space.masks[i];
    const Value mask = channel_mask(shares[i], widths, widths.back());
    for (const std::string& layer : layers) masks[layer] = mask;
  }
  return masks;
}

/// A PI controller on the cost of the network that the alphas would choose now. Below the target the weight
/// may turn negative.
Value steered_weight(const Search& search, double target, const std::vector<Variable>& alphas,
                     const Scope& scope) {
  Values chosen;
  for (const Variable alpha : alphas) chosen.push_back(one_hot(argmax(alpha), alpha.dim(0)));
  const double aim = std::min(target * (1 + Search::kLeastOfTarget) / 2, search.cost(search.space.widest()));
  const Value miss = (search.costs.expected(search.space, chosen) - aim) / search.span();
  const Variable misses = scope.state("misses", {}, init::zeros());
  scope.assign(misses, misses + miss);
  return stop_gradient(search.weight +
                       search.usual_weight() * (kProportionalGain * miss + kIntegralGain * misses));
}

}  // namespace

Supernet::Supernet(const Search& search, const RunConfig& config, const Graph& graph)
    : temperature(graph.placeholder("temperature")),
      noise_key(graph.placeholder("noise_key", {i32, {1, 2}})) {
  const Scope scope = Scope(graph)["architecture"];
  Values drawn;
  Values plain;
  Value squares = constant(graph, 0.0);
  for (const auto& [layers, widths] : search.space.masks) {
    const Variable alpha = scope.parameter(layers[0], {std::ssize(widths)}, init::ones());
    alphas.push_back(alpha);
    squares = squares + sum(square(alpha));
    plain.push_back(softmax(alpha / temperature));
    drawn.push_back(
        config.search.noise
            ? softmax((alpha + gumbel_noise(scope[layers[0]], noise_key, alpha.dim(0))) / temperature)
            : plain.back());
  }
  const Value penalty = config.search.l2_penalty * squares;
  for_evaluation = {masks_from(search.space, plain), penalty};
  for_weights = {masks_from(search.space, drawn), penalty};

  const Scope controller = Scope(graph)["state"]["steering"];
  const Value weight = search.target ? steered_weight(search, *search.target, alphas, controller)
                                     : constant(graph, search.weight);
  const Value cost = search.costs.expected(search.space, drawn);
  for_architecture = {for_weights.masks, penalty + weight * cost, cost};
  steering = ScopeTree::of(controller).changes;
}

}  // namespace gradus
