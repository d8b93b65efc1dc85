#include "train/inference/inference_model.h"

#include <algorithm>

#include "base/messages.h"
#include "base/shape.h"
#include "base/signals.h"
#include "base/text.h"
#include "runtime/backend.h"
#include "train/setup/device.h"
#include "train/setup/linear_head.h"
#include "train/setup/pretrained.h"
#include "train/step/freezing.h"
#include "train/step/memory_plan.h"
#include "train/step/objective.h"

namespace gradus {
namespace {

std::span<std::byte> rows_of(const Tensor& batch, int64_t first, int64_t count) {
  const int64_t row = std::ssize(batch.bytes()) / batch.shape()[0];
  return batch.bytes().subspan(first * row, count * row);
}

Tensor tensor_for(Value batched, int64_t examples) {
  return Tensor(TensorType{batched.dtype(), bind_batch(batched.shape(), examples)});
}

}  // namespace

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

std::vector<Tensor> InferenceModel::run(const std::vector<Feed>& feeds, const Values& outputs) {
  for (;;) {
    try {
      return run_in_slices(feeds, outputs);
    } catch (const DeviceMemoryError&) {
      const int64_t tried = std::min(slice_, feeds[0].value.shape()[0]);
      if (tried == 1) throw;
      slice_ = ceil_div(tried, 2);
      print_warning(fmt::format("the device has too little memory for {}, so it gets {} at a time",
                                counted(tried, "example"), slice_),
                    "for speed, free some of its memory, or raise gpu.memory_fraction");
    }
  }
}

std::vector<Tensor> InferenceModel::run_in_slices(const std::vector<Feed>& feeds, const Values& outputs) {
  const std::vector<Fetch> fetches(outputs.begin(), outputs.end());
  const int64_t examples = feeds[0].value.shape()[0];
  std::vector<Tensor> tensors;
  if (examples <= slice_) {
    const Results results = session_->run(feeds, fetches);
    for (const Value output : outputs) tensors.push_back(results[output]);
    return tensors;
  }
  for (const Value output : outputs) tensors.push_back(tensor_for(output, examples));
  for (int64_t first = 0; first < examples; first += slice_) {
    const int64_t count = std::min(slice_, examples - first);
    std::vector<Feed> sliced;
    for (const auto& [placeholder, batch] : feeds) {
      sliced.push_back({placeholder, tensor_for(placeholder, count)});
      std::ranges::copy(rows_of(batch, first, count), sliced.back().value.bytes().begin());
    }
    const Results results = session_->run(sliced, fetches);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor part = results[outputs[i]];
      if (outputs[i].rank() == 0) {
        tensors[i].values()[0] += part.item();
      } else {
        std::ranges::copy(part.bytes(), rows_of(tensors[i], first, count).begin());
      }
    }
  }
  return tensors;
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
