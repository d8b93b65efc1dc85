#include "train/probe/probe.h"

#include "base/error.h"
#include "base/messages.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "nn/scope.h"
#include "train/probe/folds.h"
#include "train/probe/linear_fit.h"
#include "train/setup/lineage.h"
#include "train/step/batches.h"

namespace gradus {
namespace {

LinearHead expect_linear_head(const RunConfig& config, Value logits) {
  if (const std::optional<LinearHead> head = LinearHead::of(logits)) return *head;
  throw error(config.place("recipe"),
              "a probe needs a model that ends in a real dense layer, and {} does not", config.model.name)
      .fix("set recipe to finetune, or choose another model");
}

/// A probe learns more about the classes that are known already. Before fine-tuning, they stay as they are.
Prior prior_of(Probe& probe) {
  const std::vector<bool>& is_known = probe.pretrained.is_known;
  const bool knows_some = std::ranges::count(is_known, true) > 0;
  const auto start = [&](Variable variable) {
    return knows_some ? probe.network.session().read(variable) : Tensor(variable.type());
  };
  return {start(probe.head.weight), start(probe.head.bias),
          probe.config.is_probe() ? std::vector<bool>(is_known.size()) : is_known,
          Lineage(probe.config, probe.data).find_seen(probe.data.train)};
}

}  // namespace

Probe::Probe(const RunConfig& resolved, const Dataset& source, Ranks processes, const Fill& fill)
    : config(resolved),
      data(source),
      ranks(std::move(processes)),
      network(config, InferenceModel::Norms::stored, ranks),
      head(expect_linear_head(config, network.logits)),
      loader(
          data.train, data.image,
          {.transforms = validation_batches(config).transforms, .on_bad_file = [](int64_t, const Error&) {}},
          network.pool()) {
  const int64_t examples = data.train.size() + data.validation.size();
  network.load(
      [&](Session& session) {
        if (fill) return fill(*this, session);
        pretrained = load_pretrained(config, network.scope, weights_of(network.scope), session);
      },
      loader,
      ranks.leads()
          ? linear_fit_bytes(examples, head.features.dim(1), config.model.num_classes,
                             network.pool().size()) +
                (config.is_multi_label() ? 2 * kElementBytes * examples * config.model.num_classes : 0)
          : 0);
}

ProbeCheckpoint Probe::fit() {
  const Stopwatch pass_watch;
  FeaturePass pass(config, data, network, head, ranks);
  const std::optional<Features> training = pass.features_of(data.train);
  const std::optional<Features> validation = pass.features_of(data.validation);
  if (!training || !validation) return {};
  const auto present = [](const Features& features) {
    return features.size() - std::ranges::count(features.rows, -1);
  };
  print_line(fmt::format(
      "features: {} computed and {} from the cache, in {:.1f} s", with_commas(pass.computed),
      with_commas(present(*training) + present(*validation) - pass.computed), pass_watch.seconds()));

  const Stopwatch fit_watch;
  ProbeCheckpoint result = fit_linear(config, class_weights(config, data), *training, *validation,
                                      prior_of(*this), network.resources());
  print_line(fmt::format("classifier: fitted with C = {:.3g}, in {:.1f} s", result.inverse_penalty,
                         fit_watch.seconds()));
  pass.trim_cache();
  return result;
}

}  // namespace gradus
