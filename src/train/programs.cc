#include "train/programs.h"

#include "base/shape.h"
#include "models/models.h"
#include "train/freezing.h"
#include "train/objective.h"
#include "train/resizing.h"
#include "train/search/search_settings.h"
#include "train/timeline.h"
#include "train/update.h"

namespace gradus {
namespace {

Programs::Score with_top5(Programs::Score score, const Programs& batch) {
  const auto hits = [&](Value labels) {
    const Value own = sum(score.logits * one_hot(labels, score.logits.dim(1)), {1}, {.keep_dims = true});
    return less(sum(greater(score.logits, own), {1}), 5);
  };
  const Value weight = batch.label_weights + batch.partner_weights;
  const Value weighted =
      batch.label_weights * hits(batch.labels) + batch.partner_weights * hits(batch.partner_labels);
  score.top5 = sum(where(weight, weighted / weight, 0));
  return score;
}

}  // namespace

std::vector<Variable> weights_of(const Scope& scope) {
  std::vector<Variable> weights = scope.parameters();
  for (const Variable state : scope.states()) weights.push_back(state);
  return weights;
}

Programs::Programs(const Settings& settings, const Shape& image, bool may_lack_examples, const Search* search)
    : graph(settings.get<uint64_t>("seed")),
      images(graph.placeholder("image", {f32, {kBatch, image[0], image[1], image[2]}})),
      labels(graph.placeholder("label", {i32, {kBatch}})),
      keys(graph.placeholder("key", {i32, {kBatch, 2}})),
      label_weights(graph.placeholder("label_weight", {f32, {kBatch}})),
      partner_labels(graph.placeholder("partner_label", {i32, {kBatch}})),
      partner_weights(graph.placeholder("partner_weight", {f32, {kBatch}})),
      learning_rate(graph.placeholder("learning_rate")),
      momentum(graph.placeholder("momentum")),
      epochs_done(graph.placeholder("epochs_done")),
      example_weight(graph.placeholder("example_weight")),
      opens_update(graph.placeholder("opens_update")),
      supernet(search == nullptr ? nullptr : std::make_shared<Supernet>(*search, settings, graph)) {
  build_training(settings, may_lack_examples);
  evaluation = with_top5(score_of(settings, Scope(graph), *this, may_lack_examples,
                                  supernet ? supernet->for_evaluation : Masking()),
                         *this);
  std::map<Shape, std::shared_ptr<const Programs>> by_image{{image, nullptr}};
  for (const Shape& resized : phase_images(settings, image)) {
    if (!by_image.contains(resized)) by_image[resized] = for_images(settings, resized, may_lack_examples);
    phases_.push_back(by_image[resized]);
  }
  if (!supernet) return;
  phases_.push_back(for_architecture(settings, may_lack_examples));
  weights.insert(weights.end(), supernet->alphas.begin(), supernet->alphas.end());
  state.insert(state.end(), phases_.back()->state.begin(), phases_.back()->state.end());
}

std::shared_ptr<const Programs> Programs::for_architecture(const Settings& settings,
                                                           bool may_lack_examples) const {
  auto other = std::make_shared<Programs>(*this);
  other->trains_architecture = true;
  other->training = with_top5(
      score_of(settings, Scope(graph), *this, may_lack_examples, supernet->for_architecture), *this);
  other->build_updates(architecture_settings(settings), supernet->alphas, supernet->steering);
  return other;
}

std::shared_ptr<const Programs> Programs::for_images(const Settings& settings, const Shape& image,
                                                     bool may_lack_examples) const {
  auto other = std::make_shared<Programs>(*this);
  other->images = graph.placeholder(fmt::format("image_{}x{}", image[0], image[1]),
                                    {f32, {kBatch, image[0], image[1], image[2]}});
  try {
    other->build_training(settings, may_lack_examples);
  } catch (const Error&) {
    throw error(settings.place("resizing.scales"),
                "the weights of {} at {} x {} pixels do not serve at {} x {}",
                settings.get<std::string>("model.name"), images.dim(1), images.dim(2), image[0], image[1])
        .fix(
            "choose a model that ends in global pooling, and scales that leave it enough pixels. An "
            "auxiliary head fits one size: set model.auxiliary_weight to 0");
  }
  return other;
}

void Programs::build_training(const Settings& settings, bool may_lack_examples) {
  const Freezing freezing(settings);
  const Scope scope(graph, {.training = true,
                            .norm_group = settings.get<int64_t>("model.norm_group"),
                            .example_keys = keys,
                            .keeps_statistics = [freezing](const std::string& path) {
                              return freezing.keeps_statistics(path);
                            }});
  training = with_top5(
      score_of(settings, scope, *this, may_lack_examples, supernet ? supernet->for_weights : Masking()),
      *this);
  parameters = frozen_parameters = parameter_count(scope);
  weights = weights_of(scope);
  has_batch_norm = !scope.changes().empty();
  accumulates =
      settings.get<int64_t>("gradient_accumulation_steps") > steps_together(settings, has_batch_norm);
  const std::vector<Variable> trained = freezing.trained(scope.parameters());
  for (const Variable parameter : trained) frozen_parameters -= element_count(parameter.shape());
  build_updates(settings, trained, scope.changes());
}

void Programs::build_updates(const Settings& settings, const std::vector<Variable>& trained,
                             const std::vector<StateChange>& changes) {
  accumulate = {};
  kept_gradients.clear();
  state.clear();
  Terms terms{training.loss, optim::gradients(training.weighted_loss * example_weight, trained)};
  if (training.weight) terms.mean_weight = training.weight * example_weight;
  for (const auto& [statistic, next] : changes) terms.statistics += assign(statistic, next(statistic));
  whole = update_from(terms, settings, *this);

  const Scope sums = Scope(graph)["state"]["pending"];
  // What `next` makes of `start` in all the pieces of an update, one after the other.
  const auto over_pieces = [&](const std::string& name, Value start,
                               const std::function<Value(Value)>& next) {
    const Variable so_far = sums.state(name, start.type(), init::zeros());
    accumulate += assign(so_far, next(where(opens_update, start, so_far)));
    return so_far;
  };
  const auto summed = [&](const std::string& name, Value part) {
    return over_pieces(name, zeros_like(part), [&](Value sum) { return part + sum; });
  };
  Terms totals{summed("loss", terms.loss)};
  if (terms.mean_weight) totals.mean_weight = summed("mean_weight", *terms.mean_weight);
  for (const auto& [parameter, gradient] : terms.gradients) {
    const Variable sum = summed(parameter.name(), gradient);
    totals.gradients.push_back({parameter, sum});
    if (!settings.get<bool>("tensorboard.histograms")) continue;
    whole.effect += assign(sum, gradient);
    kept_gradients.emplace_back(parameter, sum);
  }
  for (const auto& [statistic, next] : changes)
    totals.statistics += assign(statistic, over_pieces(statistic.name(), statistic, next));
  apply = update_from(totals, settings, *this);

  pending = sums.states();
  for (const auto& [variable, value] : apply.effect.assignments) {
    if (variable.name().starts_with("state.")) state.push_back(variable);
  }
}

}  // namespace gradus
