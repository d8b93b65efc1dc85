#include "settings/upstride/translation.h"

#include "base/table.h"
#include "base/text.h"
#include "data/sources/tfds_names.h"

namespace gradus::upstride {
namespace {

constexpr int64_t kFlatPatience = 20;
constexpr int64_t kEndlessPatience = 1'000'000;

Yaml as_yaml(const Json& value) {
  if (value.is_string()) return {.text = value.get<std::string>(), .quoted = true};
  if (!value.is_structured()) return {.text = value.dump()};
  Yaml tree{.kind = value.is_array() ? Yaml::Kind::list : Yaml::Kind::map};
  for (const auto& [key, item] : value.items()) {
    if (value.is_object()) tree.items.push_back({.text = key});
    tree.items.push_back(as_yaml(item));
  }
  return tree;
}

}  // namespace

void read_config(SettingsReader& reader, Config config) {
  reader.read_translated([&](Settings& settings) {
    const Translation translation(std::move(config), settings);
    return Translated{translation.config().to_json(), translation.warnings()};
  });
}

Translation::Translation(Config config, Settings& settings)
    : config_(std::move(config)), settings_(settings), is_search_(asks_for_search()) {
  translate_model();
  translate_algebra();
  translate_data();
  translate_optimizer();
  translate_schedule();
  if (is_search_) translate_search();
  translate_run();
  translate_folders();
  translate_monitoring();
  for (const auto& [name, given] : config_.native())
    settings_.give(*find_named(setting_table(), name), given.value, given.origin);
  if (const std::vector<std::string> unused = config_.unused(); !unused.empty())
    warnings_.push_back({fmt::format("{} no effect with the other settings: {}",
                                     unused.size() == 1 ? "this key has" : "these keys have", join(unused)),
                         "remove what is not needed"});
}

void Translation::set(std::string_view setting, const Json& value, std::string_view key) {
  if (!is_overridden(setting)) {
    settings_.give(*find_named(setting_table(), setting), as_yaml(value), config_.place(key));
  } else if (config_.is_given(key)) {
    warnings_.push_back(
        {fmt::format("{} has no effect on {}, which is given itself", config_.place(key), setting),
         "keep one of the two"});
  }
}

void Translation::imply(std::string_view setting, const Json& value, std::string_view key) {
  if (!is_overridden(setting)) set(setting, value, key);
}

void Translation::copy(std::string_view setting, std::string_view key) {
  if (const Json value = config_.get(key); value != Json("")) set(setting, value, key);
}

void Translation::pass_over(std::string_view key, std::string_view reason) {
  if (!config_.is_given(key)) return;
  config_.get(key);
  warnings_.push_back({fmt::format("{} has no effect: {}", config_.place(key), reason), "remove it"});
}

void Translation::translate_data() {
  if (!is_overridden("data.source")) {
    const auto name = config_.get<std::string>("dataloader.name");
    const auto folder = config_.get<std::string>("dataloader.data_dir");
    set("data.source", is_tfds_name(name) ? name : (fs::path(folder) / name).string(), "dataloader.name");
    if (is_tfds_name(name)) copy("data.download_dir", "dataloader.data_dir");
    if (is_tfds_name(name) && folder.empty() && is_folder(tfds_folder_of(name, default_tfds_folder())))
      imply("data.download_dir", default_tfds_folder().string(), "dataloader.name");
  }
  // Data that is named in gradus's way, or is a search's, need not have the splits that UpStride takes for
  // granted.
  const bool has_usual_splits =
      !is_overridden("data.source") && !is_search_ && config_.get<std::string>("load_searched_arch").empty();
  for (const auto& [setting, key] : {std::pair{"data.train_split", "dataloader.train_split_id"},
                                     std::pair{"data.val_split", "dataloader.val_split_id"}}) {
    if (is_search_ && setting == std::string_view("data.train_split")) continue;
    if (config_.is_given(key) || has_usual_splits) copy(setting, key);
  }
  if (!is_overridden("batch_size"))
    set("batch_size", config_.expect("dataloader.batch_size"), "dataloader.batch_size");
  for (const auto& [setting, key] : {std::pair{"data.train_transforms", "dataloader.train_list"},
                                     std::pair{"data.val_transforms", "dataloader.val_list"}}) {
    if (!is_overridden(setting)) set(setting, translate_transforms(config_, key), key);
  }
}

void Translation::translate_run() {
  copy("num_epochs", "num_epochs");
  copy("checkpoint.keep", "max_checkpoints");
  copy("checkpoint.every_epochs", "checkpoint_freq");
  imply("checkpoint.best_by", "loss", "early_stopping");
  const Json given = config_.get("early_stopping");
  const int64_t usual = config_.is_flat() && !is_search_ ? kFlatPatience : kEndlessPatience;
  if (const int64_t patience = given.is_null() ? usual : given.get<int64_t>(); patience < kEndlessPatience)
    set("early_stopping.patience", std::max<int64_t>(patience, 1), "early_stopping");

  if (config_.get<bool>("progressive_resizing")) {
    copy("resizing.scales", "resizing_sizes");
    copy("resizing.portions", "resizing_training_portions");
    copy("resizing.reset_optimizer", "reset_after_resize");
  }
  if (config_.get<bool>("config.mixed_precision")) set("precision", "auto", "config.mixed_precision");

  const bool is_mirrored = config_.is_given("config.strategy") ||
                                   !(config_.is_flat() || config_.is_given("configuration.mirrored"))
                               ? config_.get("config.strategy") == "mirrored"
                               : config_.get<bool>("configuration.mirrored");
  if (config_.is_given("configuration.mirrored") &&
      config_.get<bool>("configuration.mirrored") != is_mirrored) {
    throw error(config_.place("config.strategy"), "contradicts configuration.mirrored")
        .fix("keep one of the two");
  }
  if (is_mirrored) {
    const char* key = config_.is_given("config.strategy") ? "config.strategy" : "configuration.mirrored";
    imply("num_devices", 0, key);
    imply("model.norm_by_device", true, key);
  }
  pass_over("config.xla", "gradus always compiles the graph");
  if (config_.get<bool>("config.full_gpu_memory")) set("gpu.preallocate", true, "config.full_gpu_memory");
  pass_over("yaml_config", "a file cannot bring in others; name them all after --yaml_config");
  if (config_.get<bool>("debug.profiler"))
    pass_over("debug.profiler", "`gradus bench --profile` profiles the step");
}

std::string Translation::experiment_name() {
  if (auto name = config_.get<std::string>("experiment_name"); !name.empty()) return name;
  const int type = algebra_type();
  const auto model = config_.get<std::string>("model.name");
  const auto factor = config_.get<int64_t>("model.factor");
  const char* precision = config_.get<bool>("config.mixed_precision") ? "_mp" : "";
  if (!config_.is_flat() && !is_search_) {
    return fmt::format("{}_{}_factor{}_{}{}", model,
                       type < 0 ? "tensorflow" : fmt::format("upstride_{}", type), factor,
                       config_.get<bool>("model.channels_first") ? "NCHW" : "NHWC", precision);
  }
  const std::string framework = type < 0 || config_.is_given("framework")
                                    ? config_.get<std::string>("framework")
                                    : fmt::format("upstride_type{}", type);
  const std::string mix =
      framework.starts_with("mix") ? fmt::format("_mix_{}", config_.get<int64_t>("n_layers_before_tf")) : "";
  return fmt::format("{}_{}{}{}{}", model, framework, is_search_ ? "" : fmt::format("_factor{}", factor), mix,
                     precision);
}

void Translation::translate_folders() {
  const std::string name = experiment_name();
  const auto set_folder = [&](const char* setting, const char* key) {
    if (!is_overridden(setting))
      set(setting, (fs::path(config_.expect(key).get<std::string>()) / name).string(), key);
  };
  set_folder("run_dir", "checkpoint_dir");
  set_folder("tensorboard.dir", "log_dir");
  if (!config_.get<std::string>("export.dir").empty()) set_folder("export.dir", "export.dir");
  if (config_.get<bool>("export.tensorrt.export"))
    copy("export.tensorrt_precision", "export.tensorrt.precision");

  imply("layout", "upstride", "log_dir");
  if (!config_.get<bool>("debug.write_graph")) pass_over("debug.write_graph", "the graph is always written");
  for (const char* key : {"debug.write_histogram", "debug.log_gradients"}) {
    if (config_.get<bool>(key)) set("tensorboard.histograms", true, key);
  }
}

void Translation::translate_monitoring() {
  for (const char* key : {"title", "description", "server.user", "server.password", "server.id"})
    copy(key, key);
  copy("server.token", "server.jwt");
  if (!config_.get<std::string>("export.strategy_cloud").empty())
    set("server.upload", true, "export.strategy_cloud");
  if (!(config_.is_flat() || config_.is_given("wandb_params.use_wandb")) ||
      !config_.get<bool>("wandb_params.use_wandb"))
    return;
  copy("wandb.enabled", "wandb_params.use_wandb");
  copy("wandb.project", "wandb_params.project");
  copy("wandb.run_name", "wandb_params.run_name");
}

}  // namespace gradus::upstride
