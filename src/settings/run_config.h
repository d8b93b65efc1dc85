#pragma once

#include "base/shape.h"
#include "models/options.h"
#include "settings/settings.h"

// The settings as typed values. Each member is the setting of the same name, whose row in settings/sections/
// has its meaning, its default and its range.
namespace gradus {

struct DeviceConfig {
  bool operator==(const DeviceConfig&) const = default;

  std::string name;                       ///< `device`
  int count = 0;                          ///< `num_devices`
  std::optional<std::string> plugin;      ///< `xla.plugin`
  bool preallocate = false;               ///< `gpu.preallocate`
  std::optional<double> memory_fraction;  ///< `gpu.memory_fraction`
};

struct ModelConfig {
  std::string name, algebra, algebra_span, to_algebra, from_algebra;
  std::optional<std::string> weights, pooling, algebra_init, algebra_norm;
  int64_t num_classes = 0, factor = 0, norm_group = 0;
  std::optional<int64_t> algebra_blocks;
  Shape input_size;
  std::optional<Architecture> architecture;
  std::optional<double> dropout, drop_path;
  double auxiliary_weight = 0, norm_epsilon = 0;
  std::vector<std::string> freeze;
  bool norm_by_device = false, freeze_statistics = false;
};

struct DataConfig {
  bool augments_tests() const { return test_augmentation != "none"; }
  bool mixes() const { return mixup_alpha > 0 || cutmix_alpha > 0; }

  std::string test_augmentation;
  std::string source, encoding, labels, train_split, val_split;
  std::optional<std::string> root, download_dir, file_column, split_column, group_column;
  std::vector<std::string> ignore, label_column;
  std::optional<std::vector<std::string>> classes;
  std::vector<double> pixel_range;
  std::optional<int64_t> channels;
  bool strict = false, skip_missing = false, shuffle = false, balanced_sampling = false, drop_last = false;
  double val_fraction = 0, mixup_alpha = 0, cutmix_alpha = 0;
  Json train_transforms, val_transforms;
};

struct ParameterGroup;

struct OptimizerConfig {
  std::string name;
  double learning_rate = 0, classifier_factor = 0, momentum = 0, beta1 = 0, beta2 = 0;
  double initial_accumulator = 0, epsilon = 0, weight_decay = 0;
  bool nesterov = false, rate_in_momentum = false, amsgrad = false;
  std::optional<std::string> epsilon_placement;
  std::optional<double> rho, clip_value, clip_tensor_norm, clip_norm;
  std::optional<int64_t> lookahead_period;
  std::string decayed, muon_scale;
  int64_t newton_schulz_steps = 0;
  bool renormalize = false;
  Json given_groups;  ///< `groups`
  std::vector<ParameterGroup> groups;
};

struct ScheduleConfig {
  std::string name, interval;
  double min_learning_rate = 0, warmup_epochs = 0, final_learning_rate = 0, factor = 0, period_epochs = 0;
  double power = 0, min_delta = 0, anneal_after = 0, min_momentum = 0, max_momentum = 0;
  bool staircase = false;
  std::vector<double> milestones, learning_rates;
  int64_t patience = 0;
  std::optional<double> length_epochs;
};

inline constexpr int64_t kMaxParameterGroups = 16;

struct ParameterGroup {
  std::vector<std::string> parameters;     ///< Patterns of their names.
  OptimizerConfig optimizer;               ///< The run's, with what the group sets.
  std::optional<ScheduleConfig> schedule;  ///< Without one, its rate keeps its ratio to the run's.
};

struct SearchConfig {
  bool enabled = false, noise = false, share_masks = false;
  std::string cost, target;
  std::optional<std::string> latency_table, output;
  std::optional<double> cost_weight;
  int64_t warmup_epochs = 0;
  double fraction = 0, temperature = 0, temperature_decay = 0, l2_penalty = 0;
  OptimizerConfig optimizer;  ///< The architecture's. What has no setting is at the default of `optimizer`.
  ScheduleConfig schedule;    ///< The architecture's cosine, which has no settings.
};

/// A null setting is an empty member.
struct SettingValues {
  int64_t update_size() const { return batch_size * gradient_accumulation_steps; }
  bool is_probe() const { return recipe == "probe"; }
  bool is_multi_label() const { return task == "multi_label"; }
  /// The columns of a Batch's targets.
  int64_t target_width() const { return (is_multi_label() ? 2 : 1) * model.num_classes; }
  bool finds_rate() const { return schedule.name == "lr_finder"; }

  std::string run_dir, recipe, layout, precision, title, description;
  uint64_t seed = 0;
  int64_t batch_size = 0, gradient_accumulation_steps = 0, num_epochs = 0, num_train_steps = 0;
  int64_t steps_per_eval = 0, log_every_steps = 0;
  bool log_layers = false;
  std::optional<int> threads;
  std::optional<std::string> task, memory_limit, time_limit;
  DeviceConfig device;
  ModelConfig model;
  DataConfig data;
  OptimizerConfig optimizer;
  ScheduleConfig schedule;
  SearchConfig search;
  struct {
    bool enabled = false;
    std::optional<std::string> library;
    double timeout_seconds = 0;
  } mpi;
  struct {
    std::string cache_limit;
  } probe;
  struct {
    std::vector<double> scales, portions;
    bool reset_optimizer = false;
  } resizing;
  struct {
    double label_smoothing = 0, l2_penalty = 0;
    Json class_weights;
    std::string l2_kernels;
  } loss;
  struct {
    std::optional<double> decay;
  } ema;
  struct {
    std::optional<int64_t> patience;
    double min_delta = 0;
  } early_stopping;
  struct {
    int64_t every_epochs = 0, every_steps = 0, keep = 0;
    double every_minutes = 0;
    std::string best_by;
  } checkpoint;
  struct {
    bool enabled = false, histograms = false;
    std::optional<std::string> dir;
  } tensorboard;
  struct {
    std::optional<std::string> dir, tensorrt_precision;
  } exports;  ///< `export`
  struct {
    std::string url, user, password, token, id;
    bool upload = false;
    double timeout_seconds = 0;
  } server;
  struct {
    bool enabled = false;
    Json project, run_name;
    std::string python;
  } wandb;
};

/// The resolver makes one for each command, and it is constant from then on.
struct RunConfig : SettingValues {
  explicit RunConfig(Settings values, Shape model_image = {});

  /// For an error: the setting's name, after its origin if the user gave it.
  std::string place(std::string_view setting) const { return settings.place(setting); }

  Settings settings;  ///< What it was made from, to be saved or compared.
  Shape image;        ///< The [H, W, C] that the model takes.
};

}  // namespace gradus
