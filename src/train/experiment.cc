#include "train/experiment.h"

#include "base/table.h"
#include "train/resolve.h"
#include "train/weights.h"

namespace gradus {
namespace {

Dataset resolved(Settings& settings, Dataset data) {
  resolve(settings, data);
  return data;
}

const Device& device_of(const Settings& settings) {
  const Device* named = find_named(kDevices, settings.get<std::string>("device"));
  return named == nullptr ? kDevices[0] : *named;
}

CpuBudget cpus_of(const Settings& settings) {
  const std::optional<int> threads = settings.find<int>("threads");
  return threads ? CpuBudget{*threads, "the threads setting"} : cpu_budget();
}

Loader::Options loading(const Settings& settings, const char* transforms, bool shuffle) {
  return {parse_transforms(settings.get(transforms), transforms), shuffle, settings.get<uint64_t>("seed")};
}

}  // namespace

Experiment::Experiment(Settings given, Dataset source)
    : settings(std::move(given)),
      data(resolved(settings, std::move(source))),
      device(device_of(settings)),
      cpus(cpus_of(settings)),
      resources{std::make_shared<ThreadPool>(cpus.threads)},
      train_loader(data.train, data.image,
                   loading(settings, "data.train_transforms", settings.get<bool>("data.shuffle")),
                   *resources.pool),
      validation_loader(data.validation, data.image, loading(settings, "data.val_transforms", false),
                        *resources.pool),
      learner(Programs(settings, train_loader.image()), device.open(resources)),
      timeline(settings, data.train.size(), learner.programs().has_batch_norm) {
  if (const auto file = settings.find<std::string>("model.weights"))
    load_weights(*file, learner.programs().weights, learner.session());
  const Batch like_the_first(timeline.at(0).count, train_loader.image());
  planned_bytes = learner.prepare(like_the_first) + std::ssize(like_the_first.images.bytes());
}

}  // namespace gradus
