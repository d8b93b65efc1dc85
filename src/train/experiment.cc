#include "train/experiment.h"

#include "train/checkpoint.h"
#include "train/console.h"
#include "train/pretrained.h"

namespace gradus {
namespace {

Loader::Options loading(const Settings& settings, const char* transforms, bool shuffle) {
  return {parse_transforms(settings.get(transforms), transforms), shuffle, settings.get<uint64_t>("seed")};
}

/// A run keeps its way of cutting a step, unless it is given another limit.
std::optional<MemoryCut> earlier_cut(const Settings& settings, const ModelFile* checkpoint) {
  if (checkpoint == nullptr || checkpoint->settings().get("memory_limit") != settings.get("memory_limit"))
    return std::nullopt;
  return checkpoint->progress().cut;
}

BackendResources within(BackendResources resources, const MemoryCut& cut) {
  if (cut.working_limit > 0) resources.working_limit = cut.working_limit;
  return resources;
}

}  // namespace

Loader::Options training_batches(const Settings& settings) {
  return loading(settings, "data.train_transforms", settings.get<bool>("data.shuffle"));
}

Loader::Options validation_batches(const Settings& settings) {
  return loading(settings, "data.val_transforms", false);
}

Experiment::Experiment(Settings resolved, Dataset source, ModelFile* checkpoint)
    : settings(std::move(resolved)),
      progress(checkpoint ? checkpoint->progress() : Progress()),
      data(std::move(source)),
      device(device_of(settings)),
      cpus(checkpoint ? cpus_of(settings, progress.threads) : cpus_of(settings)),
      resources{std::make_shared<ThreadPool>(cpus.threads)},
      train_loader(data.train, data.image, training_batches(settings), *resources.pool),
      validation_loader(data.validation, data.image, validation_batches(settings), *resources.pool),
      programs(settings, train_loader.image()),
      timeline(settings, data.train.size(), programs.has_batch_norm),
      memory(plan_memory(settings, programs, timeline, resources, earlier_cut(settings, checkpoint))),
      learner(programs, open_backend(settings, within(resources, memory.cut)),
              programs.accumulates || memory.cut.slice < timeline.at(0).count) {
  progress.cut = memory.cut;
  progress.threads = cpus.threads;
  if (emulates_precision(settings))
    print_warning("this CPU has no bf16, so it is imitated, a little more slowly than fp32");
  if (checkpoint) {
    restore_variables(*checkpoint, *this);
    progress.awaits_evaluation &= position().closes_epoch || progress.step == timeline.steps();
  } else {
    notes = load_pretrained(settings, programs.weights, learner.session());
  }
}

}  // namespace gradus
