#include "train/inference/forward_pass.h"

#include "graph/op_def.h"
#include "train/setup/device.h"
#include "train/setup/pretrained.h"

namespace gradus {
namespace {

/// For each batch size, with the saved weights as constants that they share.
std::vector<Program> frozen_programs(const RunConfig& config, const InferenceModel& model, SavedModel& saved,
                                     const Values& outputs, const Shape& batch_sizes) {
  Session session(model.graph, cpu_backend({.threads = 1}));
  const std::vector<Variable> weights = weights_of(model.scope);
  load_saved(saved, config, weights, session);
  std::map<int, Tensor> values;
  for (const Variable weight : weights) values.emplace(GraphData::id(weight), session.read(weight));
  Program request{.feeds = {GraphData::id(model.images)}};
  for (const Value output : outputs) request.outputs.push_back(GraphData::id(output));
  std::vector<Program> programs;
  for (const int64_t batch_size : batch_sizes) {
    for (Node& node : programs.emplace_back(extract(GraphData::of(model.graph), request, batch_size)).nodes) {
      if (node.op == &kVariable)
        node = {.op = &kConstant,
                .type = node.type,
                .attribute = Attribute::of(values.at(node.attribute.get<int>()))};
    }
  }
  return programs;
}

}  // namespace

ForwardPass::ForwardPass(const RunConfig& config, InferenceModel& model, SavedModel& saved, Values outputs)
    : model_(model), saved_(saved), outputs_(std::move(outputs)), budget_(first_decode_budget(config)) {
  const DeviceName device = device_of(config, {}).open.name;
  const int threads = model.pool().size();
  const int64_t few = examples_a_thread(model.images);
  if (device.kind != "cpu" || !has_room_to_freeze(config, model.images, weights_of(model.scope), threads))
    return;
  std::vector<Program> programs = frozen_programs(config, model, saved, outputs_, {1, few});
  if (const ProgramPass pass = precision_pass(config, device))
    std::ranges::transform(programs, programs.begin(), pass);
  frozen_.emplace(std::move(programs[0]), std::move(programs[1]), model.pool());
  trim_heap();
  frozen_batch_ = plan_frozen_batches(config, model.images, frozen_->arena_bytes(), threads, *budget_);
}

int64_t ForwardPass::prepare(const Loader& loader) {
  if (frozen_) return frozen_batch_;
  model_.load(saved_, loader);
  return model_.batch_size();
}

std::vector<Tensor> ForwardPass::run(const Tensor& images) {
  return frozen_ ? frozen_->run(images) : model_.run({{model_.images, images}}, outputs_);
}

}  // namespace gradus
