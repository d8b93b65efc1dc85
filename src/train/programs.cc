#include "train/programs.h"

#include "base/shape.h"
#include "base/table.h"
#include "models/models.h"
#include "optim/catalog.h"
#include "optim/effects.h"
#include "train/freezing.h"
#include "train/timeline.h"

namespace gradus {
namespace {

optim::Transform optimizer_of(const Settings& settings, Value rate) {
  const auto number = [&](const char* key) { return settings.get<double>(std::string("optimizer.") + key); };
  const optim::Hyperparameters given{
      {number("momentum"), settings.get<bool>("optimizer.nesterov"), number("weight_decay")},
      {number("beta1"), number("beta2"), number("epsilon"), number("weight_decay")}};
  const std::optional<double> limit = settings.find<double>("optimizer.clip_norm");
  return optim::chain(
      {limit ? optim::clip_by_global_norm(*limit) : optim::chain({}),
       find_named(optim::kOptimizers, settings.get<std::string>("optimizer.name"))->make(rate, given)});
}

/// What an update is made from.
struct Terms {
  Value loss;
  optim::Updates gradients;
  Effect statistics;
  std::optional<Value> mean_weight;  // Of the examples, where it may differ from 1.
};

Programs::Update update_from(Terms terms, const Settings& settings, const Programs& programs) {
  if (terms.mean_weight) {
    const Value scale = where(*terms.mean_weight, 1 / *terms.mean_weight, 0);
    for (auto& [parameter, gradient] : terms.gradients) gradient = gradient * scale;
  }
  const Value norm = optim::global_norm(terms.gradients);
  Value total = norm + terms.loss;  // Finite only if each of its terms is.
  for (const auto& [statistic, moved] : terms.statistics.assignments) {
    if (moved.dtype() == f32) total = total + sum(moved);
  }
  const Value is_applied = optim::is_finite(total);

  Effect update = terms.statistics;
  update += optim::apply(optimizer_of(settings, programs.learning_rate), terms.gradients);
  if (const std::optional<double> decay = settings.find<double>("ema.decay"))
    update += optim::moving_average(Scope(programs.graph)["state"]["ema"], programs.weights, update, *decay);
  return {optim::only_if(is_applied, update), norm, is_applied};
}

}  // namespace

Value logits_of(const Settings& settings, const Scope& scope, Value images) {
  const Model& model = *find_named(models(), settings.get<std::string>("model.name"));
  try {
    return model.build(scope, images,
                       {settings.get<int64_t>("model.num_classes"), settings.get<double>("model.dropout")});
  } catch (const Error&) {  // Its text names a line of the model's code, which is no help here.
    throw error(settings.place("model.name"), "{} cannot take images of {} x {} pixels with {} channels",
                model.name, images.dim(1), images.dim(2), images.dim(3))
        .fix(
            "store images as [count, height, width, channels], and enlarge small ones with model.input_size");
  }
}

std::vector<Variable> weights_of(const Scope& scope) {
  std::vector<Variable> weights = scope.parameters();
  for (const Variable state : scope.states()) weights.push_back(state);
  return weights;
}

Programs::Programs(const Settings& settings, const Shape& image, bool may_lack_examples)
    : graph(settings.get<uint64_t>("seed")),
      images(graph.placeholder("image", {f32, {kBatch, image[0], image[1], image[2]}})),
      labels(graph.placeholder("label", {i32, {kBatch}})),
      keys(graph.placeholder("key", {i32, {kBatch, 2}})),
      label_weights(graph.placeholder("label_weight", {f32, {kBatch}})),
      partner_labels(graph.placeholder("partner_label", {i32, {kBatch}})),
      partner_weights(graph.placeholder("partner_weight", {f32, {kBatch}})),
      learning_rate(graph.placeholder("learning_rate")),
      example_weight(graph.placeholder("example_weight")),
      opens_update(graph.placeholder("opens_update")) {
  const bool mixes =
      settings.get<double>("data.mixup_alpha") > 0 || settings.get<double>("data.cutmix_alpha") > 0;
  const bool is_weighted = may_lack_examples || mixes || !settings.get("loss.class_weights").is_null();
  const auto score = [&](const Scope& scope) {
    const Value logits = logits_of(settings, scope, images);
    const auto loss_of = [&](Value targets) {
      return cross_entropy(logits, targets, settings.get<double>("loss.label_smoothing"));
    };
    if (!is_weighted) {
      const Value loss = sum(loss_of(labels));
      return Score{loss, sum(equal(argmax(logits), labels)), loss};
    }
    const auto weighted = [&](const auto& figure_of) {
      const Value own = label_weights * figure_of(labels);
      return mixes ? own + partner_weights * figure_of(partner_labels) : own;
    };
    const Value weight = label_weights + partner_weights;
    const auto each_once = [&](Value figures) { return sum(where(weight, figures / weight, 0)); };
    const Value losses = weighted(loss_of);
    const Value hits = weighted([&](Value targets) { return equal(argmax(logits), targets); });
    return Score{each_once(losses), each_once(hits), sum(losses), sum(weight)};
  };
  const Freezing freezing(settings);
  const Scope scope(graph, {.training = true,
                            .norm_group = settings.get<int64_t>("model.norm_group"),
                            .example_keys = keys,
                            .keeps_statistics = [freezing](const std::string& path) {
                              return freezing.keeps_statistics(path);
                            }});
  training = score(scope);
  evaluation = score(Scope(graph));
  parameters = frozen_parameters = parameter_count(scope);
  weights = weights_of(scope);
  has_batch_norm = !scope.changes().empty();
  accumulates =
      settings.get<int64_t>("gradient_accumulation_steps") > steps_together(settings, has_batch_norm);

  Terms terms{training.loss, optim::gradients(training.weighted_loss * example_weight,
                                              freezing.trained(scope.parameters()))};
  if (is_weighted) terms.mean_weight = training.weight * example_weight;
  for (const auto& [statistic, next] : scope.changes())
    terms.statistics += assign(statistic, next(statistic));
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
    frozen_parameters -= element_count(parameter.shape());
    const Variable sum = summed(parameter.name(), gradient);
    totals.gradients.push_back({parameter, sum});
    if (!settings.get<bool>("tensorboard.histograms")) continue;
    whole.effect += assign(sum, gradient);
    kept_gradients.emplace_back(parameter, sum);
  }
  for (const auto& [statistic, next] : scope.changes())
    totals.statistics += assign(statistic, over_pieces(statistic.name(), statistic, next));
  apply = update_from(totals, settings, *this);

  pending = sums.states();
  for (const auto& [variable, value] : apply.effect.assignments) {
    if (variable.name().starts_with("state.")) state.push_back(variable);
  }
}

}  // namespace gradus
