#include "train/experiment.h"

#include "base/table.h"
#include "train/checkpoint.h"
#include "train/weights.h"

namespace gradus {
namespace {

Loader::Options loading(const Settings& settings, const char* transforms, bool shuffle) {
  return {parse_transforms(settings.get(transforms), transforms), shuffle, settings.get<uint64_t>("seed")};
}

}  // namespace

const Device& device_of(const Settings& settings) {
  const Device* named = find_named(kDevices, settings.get<std::string>("device"));
  return named == nullptr ? kDevices[0] : *named;
}

CpuBudget cpus_of(const Settings& settings, std::optional<int> earlier_threads) {
  if (const std::optional<int> threads = settings.find<int>("threads"))
    return {*threads, "the threads setting"};
  const CpuBudget budget = cpu_budget();
  return earlier_threads && *earlier_threads < budget.threads
             ? CpuBudget{*earlier_threads, "as before the resume"}
             : budget;
}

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
      learner(Programs(settings, train_loader.image()), device.open(resources)),
      timeline(settings, data.train.size(), learner.programs().has_batch_norm) {
  progress.threads = cpus.threads;
  if (checkpoint) {
    restore_variables(*checkpoint, *this);
    progress.awaits_evaluation &= position().closes_epoch || progress.step == timeline.steps();
  } else if (const auto path = settings.find<std::string>("model.weights")) {
    ModelFile file(*path);
    load_weights(file, learner.programs().weights, learner.session());
  }
  const Batch like_the_first(timeline.at(0).count, train_loader.image());
  planned_bytes = learner.prepare(like_the_first) + std::ssize(like_the_first.images.bytes());
}

}  // namespace gradus
