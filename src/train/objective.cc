#include "train/objective.h"

#include "base/table.h"
#include "models/models.h"

namespace gradus {
namespace {

bool mixes(const Settings& settings) {
  return settings.get<double>("data.mixup_alpha") > 0 || settings.get<double>("data.cutmix_alpha") > 0;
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

bool is_weighted(const Settings& settings, bool may_lack_examples) {
  return may_lack_examples || mixes(settings) || !settings.get("loss.class_weights").is_null();
}

Programs::Score score_of(const Settings& settings, const Scope& scope, const Programs& batch,
                         bool may_lack_examples) {
  const Value logits = logits_of(settings, scope, batch.images);
  const auto loss_of = [&](Value targets) {
    return cross_entropy(logits, targets, settings.get<double>("loss.label_smoothing"));
  };
  if (!is_weighted(settings, may_lack_examples)) {
    const Value loss = sum(loss_of(batch.labels));
    return Programs::Score{loss, sum(equal(argmax(logits), batch.labels)), loss, {}, logits};
  }
  const auto weighted = [&](const auto& figure_of) {
    const Value own = batch.label_weights * figure_of(batch.labels);
    return mixes(settings) ? own + batch.partner_weights * figure_of(batch.partner_labels) : own;
  };
  const Value weight = batch.label_weights + batch.partner_weights;
  const auto each_once = [&](Value figures) { return sum(where(weight, figures / weight, 0)); };
  const Value losses = weighted(loss_of);
  const Value hits = weighted([&](Value targets) { return equal(argmax(logits), targets); });
  return Programs::Score{each_once(losses), each_once(hits), sum(losses), sum(weight), logits};
}

}  // namespace gradus
