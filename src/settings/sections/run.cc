#include <fmt/format.h>

#include "base/device_name.h"
#include "base/thread_pool.h"
#include "settings/sections/sections.h"

namespace gradus {
namespace {

SettingType device() {
  const SettingType named = setting_type::one_of({"auto", "cpu", "gpu", "xla", "reference"});
  const Json numbered{{"type", "string"}, {"pattern", "^gpu:[0-9]{1,3}$"}};
  return {fmt::format("one of auto, {}", kDeviceNames),
          {{"anyOf", {named.schema, numbered}}},
          [named](const Yaml& given, const std::string& place) {
            const std::optional<DeviceName> name = DeviceName::parse(given.text);
            return name ? std::optional<Json>(name->text()) : named.read(given, place);
          }};
}

}  // namespace

std::vector<Setting> run_settings(SettingValues& config) {
  using namespace setting_type;
  using enum SettingKind;
  return {
      {"run_dir", config.run_dir, path(), nullptr, operational,
       "The run's folder. By default runs/<model>-<data>-<hash>."},
      {"recipe", config.recipe, one_of({"auto", "probe", "finetune", "scratch"}), "auto", identity,
       "probe fits a linear classifier on a frozen pretrained network, finetune trains all of one, and "
       "scratch "
       "trains a new one. auto chooses by the data and the other settings."},
      {"task", config.task, one_of({"single_label", "multi_label"}), nullptr, identity,
       "Whether a picture has one class, or any number of labels. By default it has one, and labels that "
       "look "
       "like lists are refused."},
      {"time_limit", config.time_limit, duration(), nullptr, identity,
       "A new run picks the epochs, or else the size of the pictures, that fit into this time."},
      {"probe.cache_limit", config.probe.cache_limit, bytes(), "8GiB", operational,
       "The most disk space that cached features keep after a run."},
      {"layout", config.layout, one_of({"gradus", "upstride"}), "gradus", identity,
       "With upstride, TensorBoard has UpStride's tags, and checkpoints have links named for their epochs."},
      {"seed", config.seed, whole(0, INT64_MAX), 0, identity,
       "Decides the initial weights, the shuffling, the augmentation and dropout."},
      {"batch_size", config.batch_size, whole(1, 1 << 20), 64, identity,
       "Examples in a step, over all processes and devices."},
      {"gradient_accumulation_steps", config.gradient_accumulation_steps, whole(1), 1, identity,
       "Steps in an update."},
      {"num_epochs", config.num_epochs, whole(1), 5, length, "Passes over the training data."},
      {"num_train_steps", config.num_train_steps, whole(-1), -1, length,
       "If positive, the run ends at this step, whatever num_epochs says."},
      {"steps_per_eval", config.steps_per_eval, whole(-1), -1, operational,
       "Batches in an evaluation: -1 for all, 0 to skip it."},
      {"log_every_steps", config.log_every_steps, whole(0), 100, operational,
       "Steps between two \"train steps\" lines; 0 for none."},
      {"log_layers", config.log_layers, flag(), false, operational,
       "Whether a run opens with a list of the layers, their parameters and FLOPs."},
      {"device", config.device.name, device(), "auto", operational,
       "Where to compute. auto is a GPU if one can be used, and else the CPU."},
      {"num_devices", config.device.count, whole(0, 1000), 1, operational,
       "So many devices of gpu or xla share each step. 0 for all that there are."},
      {"xla.plugin", config.device.plugin, path(), nullptr, operational,
       "The PJRT plugin for xla or gpu. By default an installed one."},
      {"gpu.preallocate", config.device.preallocate, flag(), false, operational,
       "Whether the GPU's memory is reserved at the start, and not on demand."},
      {"gpu.memory_fraction", config.device.memory_fraction, number({.most = 1, .above_least = true}),
       nullptr, operational, "The part of the GPU's memory that a run may take. By default 0.9."},
      {"precision", config.precision, one_of({"fp32", "bf16", "fp16", "auto"}), "fp32", identity,
       "Of the factors in convolutions and matmuls, and of saved activations. Weights and sums are fp32. "
       "auto is the fastest that the device has."},
      {"threads", config.threads, whole(1, kMaxThreads), nullptr, operational,
       "For computing and loading together. By default what the affinity and the cgroup allow."},
      {"memory_limit", config.memory_limit, bytes(), nullptr, operational,
       "The most memory that the process may hold. By default nine tenths of what the cgroup and the machine "
       "allow."},
      {"mpi.enabled", config.mpi.enabled, flag(), true, operational,
       "Whether the processes of a launcher share one run. If not, each has its own."},
      {"mpi.library", config.mpi.library, path(), nullptr, operational,
       "Open MPI's libmpi.so. By default that of the launcher, or of the mpirun on PATH."},
      {"mpi.timeout_seconds", config.mpi.timeout_seconds, number({.least = 0.1, .most = 86400}), 300.0,
       operational, "How long the processes of a launcher wait for one that has not started, or that hangs."},
  };
}

}  // namespace gradus
