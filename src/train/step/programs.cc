#include "train/step/programs.h"

#include "base/shape.h"
#include "graph/graph_data.h"
#include "models/models.h"
#include "ops/all_reduce.h"
#include "train/step/freezing.h"
#include "train/step/objective.h"
#include "train/step/resizing.h"
#include "train/step/sharing.h"
#include "train/step/timeline.h"
#include "train/step/update.h"

namespace gradus {

Programs::Programs(const RunConfig& config, const Shape& image, bool may_lack_examples, const Search* search,
                   const Ranks& ranks)
    : graph(config.seed),
      images(graph.placeholder("image", {f32, {kBatch, image[0], image[1], image[2]}})),
      targets(graph.placeholder("target", {f32, {kBatch, config.model.num_classes}})),
      keys(graph.placeholder("key", {i32, {kBatch, 2}})),
      present(graph.placeholder("present", {f32, {kBatch}})),
      learning_rate(graph.placeholder("learning_rate")),
      momentum(graph.placeholder("momentum")),
      epochs_done(graph.placeholder("epochs_done")),
      example_weight(graph.placeholder("example_weight")),
      opens_update(graph.placeholder("step.opens_update")),
      joins_sums(graph.placeholder("step.joins_sums")),
      share(std::make_shared<BatchShare>(graph.placeholder("step.later_groups"),
                                         may_lack_examples || !ranks.is_alone() ? present : Value(),
                                         join_team(config, ranks))),
      supernet(search == nullptr ? nullptr : std::make_shared<Supernet>(*search, config, graph)),
      norm_group(config.model.norm_group),
      ranks_(ranks.all()) {
  GraphData::of(graph).share = share;
  build_training(config, may_lack_examples);
  if (!supernet) result = ResultModel(config, images, present, has_batch_norm);
  evaluation = score_of(config, result.scope(graph), *this, may_lack_examples,
                        supernet ? supernet->for_evaluation : Masking());
  std::map<Shape, std::shared_ptr<const Programs>> by_image{{image, nullptr}};
  for (const Shape& resized : phase_images(config, image)) {
    if (!by_image.contains(resized)) by_image[resized] = for_images(config, resized, may_lack_examples);
    phases_.push_back(by_image[resized]);
  }
  if (!supernet) return;
  phases_.push_back(for_architecture(config, may_lack_examples));
  weights.insert(weights.end(), supernet->alphas.begin(), supernet->alphas.end());
  state.insert(state.end(), phases_.back()->state.begin(), phases_.back()->state.end());
}

std::shared_ptr<const Programs> Programs::for_architecture(const RunConfig& config,
                                                           bool may_lack_examples) const {
  auto other = std::make_shared<Programs>(*this);
  other->trains_architecture = true;
  other->training = score_of(config, Scope(graph), *this, may_lack_examples, supernet->for_architecture);
  other->build_updates(config, supernet->alphas, {});
  return other;
}

std::shared_ptr<const Programs> Programs::for_images(const RunConfig& config, const Shape& image,
                                                     bool may_lack_examples) const {
  auto other = std::make_shared<Programs>(*this);
  other->images = graph.placeholder(fmt::format("image_{}x{}", image[0], image[1]),
                                    {f32, {kBatch, image[0], image[1], image[2]}});
  try {
    other->build_training(config, may_lack_examples);
  } catch (const Error&) {
    throw error(config.place("resizing.scales"),
                "the weights of {} at {} x {} pixels do not serve at {} x {}", config.model.name,
                images.dim(1), images.dim(2), image[0], image[1])
        .fix(
            "choose a model that ends in global pooling, and scales that leave it enough pixels. An "
            "auxiliary head fits one size: set model.auxiliary_weight to 0");
  }
  return other;
}

void Programs::build_training(const RunConfig& config, bool may_lack_examples) {
  const Freezing freezing(config);
  const Scope scope = hooked_scope(graph, {.training = true, .norm_group = norm_group}, freezing.hooks(keys));
  training = score_of(config, scope, *this, may_lack_examples, supernet ? supernet->for_weights : Masking());
  parameters = frozen_parameters = parameter_count(scope);
  weights = weights_of(scope);
  head = ScopeTree::of(scope).head;
  has_batch_norm = !ScopeTree::of(scope).changes.empty();
  accumulates = config.gradient_accumulation_steps > steps_together(config, has_batch_norm);
  const std::vector<Variable> trained = freezing.trained(scope.parameters());
  for (const Variable parameter : trained) frozen_parameters -= element_count(parameter.shape());
  build_updates(config, trained, ScopeTree::of(scope).changes);
}

void Programs::build_updates(const RunConfig& config, const std::vector<Variable>& trained,
                             const std::vector<StateChange>& changes) {
  accumulate = {};
  kept_gradients.clear();
  state.clear();
  if (config.precision == "fp16" && !trains_architecture)
    loss_scale.emplace(Scope(graph)["state"]["loss_scale"]);
  const Value mean_loss = training.weighted_loss * example_weight;
  Terms terms{training.loss,
              loss_scale ? loss_scale->gradients(mean_loss, trained) : optim::gradients(mean_loss, trained)};
  if (training.weight) terms.mean_weight = training.weight * example_weight;
  for (const auto& [statistic, next] : changes)
    terms.changes.push_back({statistic, cast(next(statistic) - statistic, f32)});
  const auto over_ranks = [&](const std::string& /*name*/, Value term) {
    return ranks_->size() == 1 ? term : late_all_reduce(term, joins_sums, ranks_);
  };
  const Terms at_once = terms.mapped(over_ranks);
  whole = update_from(at_once, config, *this);

  const Scope sums = Scope(graph)["state"]["pending"];
  const auto sum_of = [&](const std::string& name, Value term) {
    return sums.state(name, term.type(), init::zeros());
  };
  const auto with_earlier_pieces = [&](const std::string& name, Value term) {
    return term + where(opens_update, 0, sum_of(name, term));
  };
  const auto stored = [&](const std::string& name, Value so_far) {
    accumulate += assign(sum_of(name, so_far), so_far);
    return sum_of(name, so_far);
  };
  apply = update_from(terms.mapped(with_earlier_pieces).mapped(over_ranks).mapped(stored), config, *this);
  if (config.tensorboard.histograms && !trains_architecture) {
    for (const auto& [parameter, gradient] : at_once.gradients) {
      const Variable kept = kept_gradients.emplace_back(parameter, sum_of(parameter.name(), gradient)).second;
      whole.effect += assign(kept, gradient);
    }
  }

  pending = sums.states();
  for (const auto& [variable, value] : apply.effect.assignments) {
    if (variable.name().starts_with("state.")) state.push_back(variable);
  }
}

}  // namespace gradus
