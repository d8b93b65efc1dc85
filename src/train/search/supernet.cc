#include "train/search/supernet.h"

#include <cmath>
#include "nn/channel_mask.h"

namespace gradus {
namespace {

// The PI gains. The error is (cost - aim) / the range of costs, and the output is in units of the default
// cost weight.
constexpr double kProportionalGain = 10;
constexpr double kIntegralGain = 1;

std::map<std::string, Value> masks_from(const SearchSpace& space, const Values& probabilities) {
  std::map<std::string, Value> masks;
  for (size_t i = 0; i < probabilities.size(); ++i) {
    const auto& [layers, widths] = space.masks[i];
    const Value mask = channel_mask(probabilities[i], widths, widths.back());
    for (const std::string& layer : layers) masks[layer] = mask;
  }
  return masks;
}

/// A PI controller on the cost of the network that the alphas would choose now. Below the target the weight
/// may turn negative.
Value controlled_cost_weight(const Search& search, double target, const std::vector<Variable>& alphas,
                             const Scope& scope) {
  Values chosen;
  for (const Variable alpha : alphas) chosen.push_back(one_hot(argmax(alpha), alpha.dim(0)));
  const double aim = std::min(target * (1 + Search::kMinOfTarget) / 2, search.cost(search.space.widest()));
  const Value deviation = (search.costs.expected(search.space, chosen) - aim) / search.span();
  const Variable integral = scope.state("misses", {}, init::zeros());
  scope.assign(integral, integral + deviation);
  return stop_gradient(search.weight +
                       search.usual_weight() * (kProportionalGain * deviation + kIntegralGain * integral));
}

}  // namespace

double temperature_at(const SearchConfig& config, int64_t epoch, bool trains_weights) {
  constexpr double kLeast = 1e-6;  // Far below it, alpha / temperature would not be finite.
  const int64_t decays = trains_weights ? std::max<int64_t>(epoch - 1, 0) : epoch;
  return std::max(config.temperature * std::pow(config.temperature_decay, decays), kLeast);
}

std::vector<Phase> search_phases(const Search& search, const RunConfig& config, const Graph& graph,
                                 Phase weights, const Split& held_out) {
  const Value temperature = graph.placeholder("temperature");
  // The steps of an update share it.
  const Value noise_key = graph.placeholder("noise_key", {i32, {1, 2}});
  std::vector<Variable> alphas;
  const Scope scope = Scope(graph)["architecture"];
  Values sampled;
  Values noiseless;
  Value squares = constant(graph, 0.0);
  for (const auto& [layers, widths] : search.space.masks) {
    const Variable alpha = scope.parameter(layers[0], {std::ssize(widths)}, init::ones());
    alphas.push_back(alpha);
    squares = squares + sum(square(alpha));
    noiseless.push_back(softmax(alpha / temperature));
    sampled.push_back(
        config.search.noise
            ? softmax((alpha + gumbel_noise(scope[layers[0]], noise_key, alpha.dim(0))) / temperature)
            : noiseless.back());
  }
  const Value penalty = config.search.l2_penalty * squares;
  const auto feeder = [&](bool trains_weights) {
    return [=, settings = config.search, scalar = Tensor(0.0), key = Tensor(noise_key.type())](
               int64_t epoch, int64_t update, std::vector<Feed>& feeds) {
      scalar.values()[0] = static_cast<float>(temperature_at(settings, epoch, trains_weights));
      key.values<int32_t>()[0] = static_cast<int32_t>(2 * epoch + (trains_weights ? 0 : 1));
      key.values<int32_t>()[1] = static_cast<int32_t>(update);
      feeds.insert(feeds.end(), {{temperature, scalar}, {noise_key, key}});
    };
  };
  weights.name = "weights";
  weights.in_evaluation = {masks_from(search.space, noiseless), penalty};
  weights.in_training = {masks_from(search.space, sampled), penalty};
  weights.add_feeds = feeder(true);

  const Scope controller = Scope(graph)["state"]["steering"];
  const Value weight = search.target ? controlled_cost_weight(search, *search.target, alphas, controller)
                                     : constant(graph, search.weight);
  const Value cost = search.costs.expected(search.space, sampled);
  const Phase architecture{.split = &held_out,
                           .image = weights.image,
                           .optimizer = config.search.optimizer,
                           .schedule = config.search.schedule,
                           .name = "architecture",
                           .first_epoch = config.search.warmup_epochs,
                           .in_training = {weights.in_training.masks, penalty + weight * cost, cost},
                           .in_evaluation = weights.in_evaluation,
                           .architecture_parameters = alphas,
                           .extra_changes = ScopeTree::of(controller).changes,
                           .add_feeds = feeder(false)};
  return {weights, architecture};
}

}  // namespace gradus
