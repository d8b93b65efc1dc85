#include "train/programs.h"

#include "base/table.h"
#include "models/models.h"
#include "optim/catalog.h"

namespace gradus {
namespace {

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

}  // namespace

Programs::Programs(const Settings& settings, const Shape& image)
    : graph(settings.get<uint64_t>("seed")),
      images(graph.placeholder("image", {f32, {kBatch, image[0], image[1], image[2]}})),
      labels(graph.placeholder("label", {i32, {kBatch}})),
      keys(graph.placeholder("key", {i32, {kBatch, 2}})),
      learning_rate(graph.placeholder("learning_rate")),
      example_weight(graph.placeholder("example_weight")),
      opens_update(graph.placeholder("opens_update")) {
  const auto score = [&](const Scope& scope) {
    const Value logits = logits_of(settings, scope, images);
    return Score{sum(cross_entropy(logits, labels, settings.get<double>("loss.label_smoothing"))),
                 sum(equal(argmax(logits), labels))};
  };
  const Scope scope(
      graph,
      {.training = true, .norm_group = settings.get<int64_t>("model.norm_group"), .example_keys = keys});
  training = score(scope);
  evaluation = score(Scope(graph));

  parameters = parameter_count(scope);
  weights = scope.parameters();
  for (const Variable state : scope.states()) weights.push_back(state);
  has_batch_norm = !scope.changes().empty();

  optim::Updates gradients = optim::gradients(training.loss * example_weight, scope.parameters());
  const bool accumulates = settings.get<int64_t>("gradient_accumulation_steps") > 1;
  if (accumulates) {
    const Scope pending = Scope(graph)["state"]["pending"];
    for (auto& [parameter, gradient] : gradients) {
      const Variable total = pending.state(parameter.name(), parameter.type(), init::zeros());
      accumulate += assign(total, gradient + where(opens_update, 0, total));
      gradient = total;
    }
    for (const auto& [statistic, next] : scope.changes()) {
      const Variable staged = pending.state(statistic.name(), statistic.type(), init::zeros());
      accumulate += assign(staged, next(where(opens_update, statistic, staged)));
      apply += assign(statistic, staged);
    }
  } else {
    accumulate = scope.effect();
  }
  (accumulates ? apply : accumulate) += optim::apply(optimizer_of(settings, learning_rate), gradients);
  if (settings.find<double>("optimizer.clip_norm")) gradient_norm = optim::global_norm(gradients);
}

}  // namespace gradus
