#include "train/step/programs.h"

#include <set>
#include "base/shape.h"
#include "graph/graph_data.h"
#include "models/models.h"
#include "ops/all_reduce.h"
#include "train/step/freezing.h"
#include "train/step/objective.h"
#include "train/step/sharding.h"
#include "train/step/timeline.h"
#include "train/step/update.h"

namespace gradus {

namespace {

Value image_placeholder(const Graph& graph, const std::string& name, const Shape& image) {
  const std::optional<Value> known = graph.find(name);
  return known ? *known : graph.placeholder(name, {f32, {kBatch, image[0], image[1], image[2]}});
}

Scope training_scope(const RunConfig& config, const Programs& programs) {
  ScopeHooks hooks = Freezing(config).hooks(programs.keys);
  hooks.measures_expansions = config.device.name == "cpu" && config.precision != "fp16";
  return hooked_scope(programs.graph, {.training = true, .norm_group = config.model.norm_group}, hooks);
}

/// Adds the gradients and the updates to a model that has been scored in this scope.
Programs::Training training_of(const RunConfig& config, const Programs& programs, const Phase& phase,
                               const Scope& scope, Value images, const Programs::Metrics& score,
                               const Ranks& ranks) {
  const std::vector<Variable> trained =
      phase.trains_model() ? Freezing(config).trained(scope.parameters()) : phase.architecture_parameters;
  const Value mean_loss = score.weighted_loss * programs.example_weight;
  Terms terms{score.loss, programs.loss_scale ? programs.loss_scale->gradients(mean_loss, trained)
                                              : optim::gradients(mean_loss, trained)};
  if (score.weight) terms.mean_weight = score.weight * programs.example_weight;
  for (const auto& [statistic, next] : ScopeTree::of(scope).changes)
    terms.changes.push_back({statistic, cast(next(statistic) - statistic, f32)});

  Programs::Training training{images, score};
  const auto over_ranks = [&](const std::string& /*name*/, Value term) {
    return ranks.is_alone() ? term : late_all_reduce(term, programs.all_reduces, ranks.all());
  };
  const Terms at_once = terms.mapped(over_ranks);
  training.fused = update_from(at_once, config, programs, phase);

  const Scope sums = Scope(programs.graph)["state"]["pending"];
  const auto sum_of = [&](const std::string& name, Value term) {
    return sums.state(name, term.type(), init::zeros());
  };
  const auto with_earlier_sums = [&](const std::string& name, Value term) {
    return term + where(programs.starts_update, 0, sum_of(name, term));
  };
  const auto stored = [&](const std::string& name, Value so_far) {
    training.accumulate += assign(sum_of(name, so_far), so_far);
    return sum_of(name, so_far);
  };
  training.apply =
      update_from(terms.mapped(with_earlier_sums).mapped(over_ranks).mapped(stored), config, programs, phase);
  if (config.tensorboard.histograms && phase.trains_model()) {
    for (const auto& [parameter, gradient] : at_once.gradients) {
      const Variable kept =
          training.kept_gradients.emplace_back(parameter, sum_of(parameter.name(), gradient)).second;
      training.fused.effect += assign(kept, gradient);
    }
  }
  training.accumulators = sums.states();
  return training;
}

Programs::Training resized_training(const RunConfig& config, const Programs& programs, const Phase& phase,
                                    const Ranks& ranks) {
  const Shape& image = phase.image;
  const Value images =
      image_placeholder(programs.graph, fmt::format("image_{}x{}", image[0], image[1]), image);
  const Scope scope = training_scope(config, programs);
  Programs::Metrics score;
  try {
    score = score_of(config, scope, programs, images, phase.in_training);
  } catch (const Error&) {
    throw error(config.place("resizing.scales"),
                "{} was built for {} x {} pixels and cannot run at {} x {} with the same weights",
                config.model.name, programs.images.dim(1), programs.images.dim(2), image[0], image[1])
        .fix(
            "choose a model that ends in global pooling, and scales that leave it enough pixels. An "
            "auxiliary head fits one size: set model.auxiliary_weight to 0");
  }
  return training_of(config, programs, phase, scope, images, score, ranks);
}

/// The variables that the updates change, other than the weights.
std::vector<Variable> state_of(const Programs& programs) {
  std::set<std::string> listed;
  for (const Variable weight : programs.weights) listed.insert(weight.name());
  std::vector<Variable> state;
  for (const Programs::Training& training : programs.training) {
    for (const auto& [variable, value] : training.apply.effect.assignments) {
      if (listed.insert(variable.name()).second) state.push_back(variable);
    }
  }
  return state;
}

}  // namespace

Programs::Programs(const RunConfig& config, Graph run_graph, const Shape& image,
                   const std::vector<Phase>& phases, bool has_picture_files, const Ranks& ranks)
    : graph(std::move(run_graph)),
      images(image_placeholder(graph, "image", image)),
      targets(graph.placeholder("target", {f32, {kBatch, config.target_width()}})),
      keys(graph.placeholder("key", {i32, {kBatch, 2}})),
      present(graph.placeholder("present", {f32, {kBatch}})),
      learning_rate(graph.placeholder("learning_rate")),
      group_rates(graph.placeholder("group_rates", {f32, {kMaxParameterGroups}})),
      momentum(graph.placeholder("momentum")),
      run_fraction(graph.placeholder("epochs_done")),
      example_weight(graph.placeholder("example_weight")),
      starts_update(graph.placeholder("step.opens_update")),
      all_reduces(graph.placeholder("step.joins_sums")),
      shard(std::make_shared<BatchShard>(graph.placeholder("step.later_groups"),
                                         has_picture_files || !ranks.is_alone() ? present : Value(),
                                         join_team(config, ranks))),
      may_have_bad_files(has_picture_files),
      model(training_scope(config, *this)),
      norm_group(config.model.norm_group) {
  GraphData::of(graph).shard = shard;
  if (config.precision == "fp16") loss_scale.emplace(Scope(graph)["state"]["loss_scale"]);

  const Metrics at_full_size = score_of(config, model, *this, images, phases[0].in_training);
  weights = weights_of(model);
  parameters = frozen_parameters = parameter_count(model);
  for (const Variable parameter : Freezing(config).trained(model.parameters()))
    frozen_parameters -= element_count(parameter.shape());
  has_batch_norm = !ScopeTree::of(model).changes.empty();
  accumulates = config.gradient_accumulation_steps > steps_per_norm_group(config, has_batch_norm);

  for (const Phase& phase : phases) {
    if (phase.image != image) {
      training.push_back(resized_training(config, *this, phase, ranks));
    } else if (phase.trains_model()) {
      training.push_back(training_of(config, *this, phase, model, images, at_full_size, ranks));
    } else {
      const Scope fixed(graph);
      const Metrics score = score_of(config, fixed, *this, images, phase.in_training);
      training.push_back(training_of(config, *this, phase, fixed, images, score, ranks));
    }
    weights.insert(weights.end(), phase.architecture_parameters.begin(), phase.architecture_parameters.end());
  }
  state = state_of(*this);

  const SearchTerms& masking = phases[0].in_evaluation;
  if (masking.masks.empty()) result = ResultModel(config, images, present, has_batch_norm);
  evaluation = score_of(config, result.scope(graph), *this, images, masking);
}

}  // namespace gradus
