#include "settings/table.h"

#include "backends/devices.h"
#include "base/table.h"
#include "models/models.h"
#include "optim/catalog.h"

namespace gradus {
namespace {

SettingType class_weights() {
  const SettingType weight = setting_type::number({.least = 1e-6, .most = 1e6});
  return {"balanced, or a list of numbers from 1e-6 to 1e6",
          {{"type", Json::array({"string", "array"})}, {"pattern", "^balanced$"}, {"items", weight.schema}},
          [=](const Yaml& given, const std::string& place) -> std::optional<Json> {
            if (given.kind != Yaml::Kind::list) return setting_type::one_of({"balanced"}).read(given, place);
            Json list = Json::array();
            for (const Yaml& item : given.items) {
              const std::optional<Json> number = weight.read(item, place);
              if (!number) return std::nullopt;
              list.push_back(*number);
            }
            return std::optional<Json>(std::in_place, list);
          }};
}

std::vector<Setting> make_table() {
  using namespace setting_type;
  using enum SettingKind;
  const SettingType fraction = number({.most = 1, .below_most = true});
  const SettingType positive = number({.above_least = true});
  std::vector<std::string> devices = names_of(kDevices);
  devices.insert(devices.begin(), "auto");

  return {
      {"run_dir", path(), nullptr, operational, "The run's folder. By default runs/<model>-<data>-<hash>."},
      {"seed", whole(0, INT64_MAX), 0, identity,
       "Decides the initial weights, the shuffling, the augmentation and dropout."},
      {"batch_size", whole(1, 1 << 20), 64, identity, "Examples in a step."},
      {"gradient_accumulation_steps", whole(1), 1, identity, "Steps in an update."},
      {"num_epochs", whole(1), 5, length, "Passes over the training data."},
      {"num_train_steps", whole(-1), -1, length,
       "If positive, the run ends at this step, whatever num_epochs says."},
      {"steps_per_eval", whole(-1), -1, operational, "Batches in an evaluation: -1 for all, 0 to skip it."},
      {"log_every_steps", whole(0), 100, operational, "Steps between two \"train steps\" lines; 0 for none."},
      {"device", one_of(devices), "auto", operational,
       "Where to compute. The reference is plain loops, for checking."},
      {"precision", one_of({"fp32", "bf16", "auto"}), "fp32", identity,
       "Of the factors in convolutions and matmuls; all else is fp32. auto is bf16 where the CPU has it."},
      {"threads", whole(1, kMostThreads), nullptr, operational,
       "For computing and loading together. By default what the affinity and the cgroup allow."},
      {"memory_limit", bytes(), nullptr, operational,
       "The most memory that the process may hold. By default nine tenths of what the cgroup and the machine "
       "allow."},

      {"model.name", one_of(names_of(models())), nullptr, identity,
       "By default mnist_cnn for images below 32 pixels, resnet20 up to 64, and else resnet18."},
      {"model.num_classes", whole(1, 1 << 20), nullptr, identity, "By default from the data."},
      {"model.input_size", size(), nullptr, identity,
       "By default what the transforms give. The default transforms resize to it."},
      {"model.weights", path(), nullptr, identity,
       "A .safetensors file to start from, with PyTorch's names and layouts."},
      {"model.dropout", fraction, 0.0, identity, "The dropout rate before the classifier."},
      {"model.norm_group", whole(1, 1 << 20), nullptr, identity,
       "Consecutive examples that share batch-norm statistics. By default batch_size; or a divisor of it, or "
       "a multiple that divides the update."},
      {"model.freeze", names(), nullptr, identity,
       "Patterns of the parameters that are not trained, such as [conv1, bn1, 'layer[12].*']. A frozen batch "
       "norm keeps its statistics."},
      {"model.freeze_statistics", flag(), false, identity,
       "Whether batch norm trains with its running statistics, and leaves them as they are."},

      {"data.source", path(), "shapes", operational,
       "A folder, a table of files and labels, or shapes, mnist, fashion_mnist, cifar10 or cifar100. A run "
       "knows its data by a "
       "fingerprint, so the folder may move."},
      {"data.root", path(), nullptr, operational,
       "Where the paths in a table start. By default at the table's own folder."},
      {"data.strict", flag(), false, operational,
       "Whether a picture that cannot be read ends the run. If not, up to a tenth are left out."},
      {"data.download_dir", path(), nullptr, operational,
       "Where named data sets are kept. By default ~/.cache/gradus."},
      {"data.classes", names(), nullptr, identity,
       "The name of each label, in order. By default from the data."},
      {"data.shuffle", flag(), true, identity, "Whether each epoch has an order of its own."},
      {"data.balanced_sampling", flag(), false, identity,
       "Whether training draws each class equally often, with replacement."},
      {"data.drop_last", flag(), false, identity,
       "Whether to leave out the last update of an epoch if it is short."},
      {"data.val_fraction", fraction, 0.1, identity,
       "The part of each class that is held out where the data has no validation split."},
      {"data.train_transforms", transforms(), nullptr, identity,
       "By default those usual for the data. [] gives pixel / 255."},
      {"data.val_transforms", transforms(), nullptr, identity,
       "By default the training transforms without their randomness."},
      {"data.mixup_alpha", number({.most = 1000}), 0.0, identity,
       "Blends in another example, with a share from Beta(alpha, alpha); 0 for no mixup."},
      {"data.cutmix_alpha", number({.most = 1000}), 0.0, identity,
       "Pastes in a box of another example, with such a share of the area; 0 for no CutMix."},

      {"optimizer.name", one_of(names_of(optim::kOptimizers)), "sgd", identity,
       "The equations are PyTorch's."},
      {"optimizer.learning_rate", number(), 0.01, identity, "The rate, or a schedule's peak."},
      {"optimizer.momentum", fraction, 0.9, identity, "For sgd."},
      {"optimizer.nesterov", flag(), false, identity, "For sgd: whether the momentum is Nesterov's."},
      {"optimizer.beta1", fraction, 0.9, identity, "For adam and adamw: the decay of the gradient's mean."},
      {"optimizer.beta2", fraction, 0.999, identity, "For adam and adamw: the decay of its mean square."},
      {"optimizer.epsilon", positive, 1e-8, identity, "For adam and adamw: added to the root of that."},
      {"optimizer.weight_decay", number(), 0.0, identity,
       "On all parameters: added to the gradient, or in adamw to the update."},
      {"optimizer.clip_norm", positive, nullptr, identity,
       "The most that the norm of an update's whole gradient may be. By default no limit."},

      {"schedule.name", one_of(names_of(optim::kSchedules)), "constant", identity,
       "How the rate moves, update by update."},
      {"schedule.warmup_epochs", number({.most = 1e6}), 0.0, identity,
       "For warmup_cosine: how long the rate rises from 0."},
      {"schedule.final_learning_rate", number(), 0.0, identity,
       "For warmup_cosine: the rate at the run's end."},

      {"loss.label_smoothing", number({.most = 1}), 0.0, identity,
       "The weight of the uniform distribution in each target."},
      {"loss.class_weights", class_weights(), nullptr, identity,
       "Each class's weight in the gradient. balanced is the inverse of its share of the training examples."},

      {"ema.decay", fraction, nullptr, identity,
       "Keeps a moving average of the weights, with this decay an update. By default there is none."},

      {"early_stopping.patience", whole(1), nullptr, length,
       "The run ends after so many epochs without a gain in checkpoint.best_by. By default it goes on."},
      {"early_stopping.min_delta", number(), 0.0, length,
       "What a gain must exceed. Accuracy runs from 0 to 1."},

      {"checkpoint.every_epochs", whole(0), 1, operational,
       "Epochs between two checkpoints; 0 for no such rule."},
      {"checkpoint.every_steps", whole(0), nullptr, operational, "Steps between two checkpoints."},
      {"checkpoint.every_minutes", number(), 10.0, operational,
       "The longest time without a checkpoint; 0 for no limit."},
      {"checkpoint.keep", whole(0), 5, operational,
       "How many of the newest checkpoints stay, besides the best; 0 for all."},
      {"checkpoint.best_by", one_of({"accuracy", "loss"}), "accuracy", operational,
       "The validation figure that decides which checkpoint is the best."},

      {"tensorboard.enabled", flag(), true, operational,
       "Whether to write scalars and the graph for TensorBoard."},
      {"tensorboard.histograms", flag(), false, operational,
       "Whether to add histograms of the weights and gradients after each epoch."},
  };
}

}  // namespace

const std::vector<Setting>& setting_table() {
  static const std::vector<Setting> kTable = make_table();
  return kTable;
}

}  // namespace gradus
