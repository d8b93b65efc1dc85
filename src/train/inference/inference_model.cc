#include "train/inference/inference_model.h"

#include <algorithm>

#include "base/signals.h"
#include "train/setup/device.h"
#include "train/setup/linear_head.h"
#include "train/setup/pretrained.h"
#include "train/step/freezing.h"
#include "train/step/memory_plan.h"
#include "train/step/objective.h"

namespace gradus {

InferenceModel::InferenceModel(const RunConfig& config, Norms norms, Ranks ranks)
    : scope(hooked_scope(graph, {.training = norms == Norms::measured}, Freezing(config).hooks())),
      images(graph.placeholder("image", {f32, {kBatch, config.image[0], config.image[1], config.image[2]}})),
      present(graph.placeholder("present", {f32, {kBatch}})),
      config_(config),
      norms_(norms),
      ranks_(std::move(ranks)) {
  logits = on_whole_batches(present, [&] {
    const Assembly model = assemble(config, scope, images);
    meter = StatisticsMeter(scope, images, present);
    l2_penalty = l2_penalty_of(config, model);
    return model.logits;
  });
}

Value InferenceModel::features() const {
  const std::optional<LinearHead> head = LinearHead::of(logits);
  return head ? head->features : Value();
}

Value InferenceModel::unfamiliarity(const FeatureSummary& summary) const {
  const Value read = summary.empty() ? Value() : features();
  return read && read.dim(1) == summary.width ? summary.unfamiliarity(read) : Value();
}

ThreadPool& InferenceModel::pool() {
  if (!resources_.pool) resources_ = resources_of(cpus_of(config_, ranks_).threads, ranks_);
  return *resources_.pool;
}

void InferenceModel::load(SavedModel& saved) {
  if (session_) return;
  pool();
  auto session = std::make_unique<Session>(graph, open_backend(config_, resources_));
  load_saved(saved, config_, weights_of(scope), *session);
  session_ = std::move(session);
}

void InferenceModel::load(SavedModel& saved, const Loader& loader) {
  load([&](Session& session) { load_saved(saved, config_, weights_of(scope), session); }, loader, 0);
}

void InferenceModel::load(const std::function<void(Session&)>& fill, const Loader& loader,
                          int64_t other_bytes) {
  const int64_t examples = std::min(loader.size(), config_.batch_size);
  if (session_ && examples <= planned_for_) return;
  session_.reset();  // The plan counts on its memory.
  const std::vector<Variable> weights = weights_of(scope);
  memory_ = plan_inference(config_, loader, images, logits, weights, resources_, norms_ == Norms::stored,
                           ranks_, other_bytes);
  planned_for_ = examples;
  auto session = std::make_unique<Session>(graph, open_backend(config_, resources_));
  if (ranks_.leads()) fill(*session);
  ranks_.copy_from_leader(weights, *session);
  session_ = std::move(session);
}

void for_each_output(Loader& loader, const Part& part, int64_t batch_size,
                     const std::function<Tensor(const Batch&)>& logits_of_batch,
                     const std::function<void(const Output&)>& take) {
  for (int64_t done = 0; done < part.count; done += batch_size) {
    if (stop_requested()) throw Stopped();
    const Batch& batch = loader.load(0, part.first + done, std::min(batch_size, part.count - done));
    const Tensor logits = logits_of_batch(batch);
    const int64_t classes = logits.shape()[1];
    for (int64_t slot = 0; slot < batch.size(); ++slot)
      take({part.first + done + slot, batch, slot, logits.values().subspan(slot * classes, classes)});
  }
}

std::vector<std::string> classes_of(const ModelFile& file, const RunConfig& config) {
  auto names = config.data.classes.value_or(file.classes());
  const auto count = config.model.num_classes;
  if (!names.empty() && std::ssize(names) != count) {
    throw error(config.place("data.classes"), "has {} names, but the model has {} classes", names.size(),
                count)
        .fix("give one name for each");
  }
  while (std::ssize(names) < count) names.push_back(std::to_string(names.size()));
  return names;
}

}  // namespace gradus
