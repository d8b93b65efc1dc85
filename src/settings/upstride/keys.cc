#include "settings/upstride/keys.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "settings/sections/sections.h"

namespace gradus::upstride {
namespace {

using namespace setting_type;
using Read = std::optional<Json>;

SettingType words() {
  return {"text", {{"type", "string"}}, [](const Yaml& given, const std::string&) {
            return given.kind == Yaml::Kind::scalar && is_utf8(given.text) ? Read(given.text) : std::nullopt;
          }};
}

/// Also with a first letter alone.
SettingType boolean() {
  SettingType type = flag();
  type.read = [read = type.read](const Yaml& given, const std::string& place) -> Read {
    const std::string word = lower_case(given.text);
    if (word == "t" || word == "y") return true;
    if (word == "f" || word == "n") return false;
    return read(given, place);
  };
  return type;
}

/// With one of these lengths, or with any. A value alone is a list of one.
SettingType list(const SettingType& item, const std::vector<size_t>& lengths = {}) {
  std::vector<std::string> counts;
  for (const size_t length : lengths) counts.push_back(std::to_string(length));
  return {
      fmt::format("a list{}, each {}", lengths.empty() ? "" : " of " + join(counts, " or "), item.allowed),
      {{"type", "array"}},
      [=](const Yaml& given, const std::string& place) -> Read {
        Json values = Json::array();
        for (const Yaml& one : given.kind == Yaml::Kind::list ? given.items : std::vector{given}) {
          const Read value = item.read(one, place);
          if (!value) return std::nullopt;
          values.push_back(*value);
        }
        if (!lengths.empty() && std::ranges::count(lengths, values.size()) == 0) return std::nullopt;
        return Read(std::in_place, values);
      }};
}

SettingType empty_or(std::vector<std::string> names) {
  const std::string allowed = fmt::format("{}, or \"\"", one_of(names).allowed);
  names.emplace_back();
  return {allowed,
          {{"type", "string"}},
          [read = one_of(names).read](const Yaml& given, const std::string& place) {
            return given.kind == Yaml::Kind::scalar ? read(given, place) : std::nullopt;
          }};
}

std::vector<Key> run_keys() {
  return {
      {"yaml_config", list(words()), nullptr},
      {"num_epochs", whole(1), 60},
      {"checkpoint_dir", path(), nullptr},
      {"log_dir", path(), nullptr},
      {"experiment_name", words(), ""},
      {"title", words(), ""},
      {"description", words(), ""},
      {"max_checkpoints", whole(1), 5},
      {"checkpoint_freq", whole(1), 1},
      {"early_stopping", whole(0), nullptr},
      {"load_searched_arch", words(), ""},
      {"log_arch", boolean(), false},
      {"progressive_resizing", boolean(), false},
      {"reset_after_resize", boolean(), false},
      {"resizing_sizes", list(positive()), {0.5, 1.0}},
      {"resizing_training_portions", list(number({.most = 1})), {0.5, 0.5}},
      {"config.xla", boolean(), false, "xla"},
      {"config.full_gpu_memory", boolean(), false, "full_gpu_memory"},
      {"config.mixed_precision", boolean(), false, "configuration.with_mixed_precision"},
      {"config.strategy", one_of({"oneDevice", "mirrored"}), "oneDevice"},
      {"configuration.mirrored", boolean(), false},
      {"debug.profiler", boolean(), false, "configuration.profiler"},
      {"debug.write_graph", boolean(), false},
      {"debug.write_histogram", boolean(), false},
      {"debug.log_gradients", boolean(), false},
      {"export.dir", words(), "", "export_dir"},
      {"export.strategy_cloud", empty_or({"upstride"}), ""},
      {"export.tensorrt.export", boolean(), false},
      {"export.tensorrt.precision", one_of({"FP32", "FP16", "INT8"}), "FP16"},
      {"server.user", words(), ""},
      {"server.password", words(), ""},
      {"server.jwt", words(), ""},
      {"server.id", words(), ""},
      {"wandb_params.use_wandb", boolean(), false},
      {"wandb_params.project", words(), "project0"},
      {"wandb_params.run_name", words(), ""},
  };
}

std::vector<Key> model_keys() {
  return {
      {"model.name", words(), nullptr, "model_name"},
      {"model.num_classes", whole(1), nullptr, "num_classes"},
      {"model.input_size", list(whole(1), {2, 3}), {224, 224, 3}, "input_size"},
      {"model.factor", whole(1), 1, "factor"},
      {"model.upstride_type", whole(-1, 3), -1},
      {"framework",
       one_of({"tensorflow", "upstride_type0", "upstride_type1", "upstride_type2", "upstride_type3",
               "mix_real", "mix_type1", "mix_type2", "mix_type3"}),
       "tensorflow"},
      {"model.changing_ids", list(one_of({"beginning", "end_before_dense", "end_after_dense"}), {0, 2}),
       Json::array()},
      {"n_layers_before_tf", whole(0), 0},
      {"conversion_params.output_layer_before_up2tf", boolean(), false},
      {"model.conversion_params.tf2up_strategy", words(), "", "conversion_params.tf2up_strategy"},
      {"model.conversion_params.up2tf_strategy", words(), "default", "conversion_params.up2tf_strategy"},
      {"model.channels_first", boolean(), false},
      {"model.drop_path_prob", fraction(), 0.3, "drop_path_prob"},
      {"model.auxiliary_weight", number(), 0.4},
      {"model.calculate_flops", boolean(), false},
  };
}

std::vector<Key> data_keys() {
  const SettingType side = whole(1, 16384);
  const SettingType size = list(side, {2});
  const SettingType crop = list(side, {2, 3});
  const SettingType share = number({.most = 1});
  const SettingType any = number({.least = -1e6, .most = 1e6});
  const SettingType filter =
      one_of({"nearest", "bilinear", "bicubic", "area", "gaussian", "lanczos3", "lanczos5", "mitchellcubic"});
  const SettingType padding = one_of({"REFLECT", "SYMMETRIC", "CONSTANT"});
  return {
      {"name", words(), "imagenet"},
      {"data_dir", words(), ""},
      {"batch_size", whole(1), nullptr},
      {"train_split_id", split(), "train"},
      {"val_split_id", split(), "validation"},
      {"train_list", list(words()), {"RandomCropThenResize", "RandomHorizontalFlip", "Normalize"}},
      {"val_list", list(words()), {"Resize", "CentralCrop", "Normalize"}},
      {"Normalize.scale_in_zero_to_one", boolean(), true},
      {"Normalize.only_subtract_mean", boolean(), false},
      {"Normalize.mean", list(any, {1, 3}), {0.485, 0.456, 0.406}},
      {"Normalize.std", list(positive(), {1, 3}), {0.229, 0.224, 0.225}},
      {"RandomRotate.angle", number({.most = 360}), 10},
      {"RandomRotate.interpolation", one_of({"nearest", "bilinear"}), "nearest"},
      {"Resize.size", size, {224, 224}},
      {"Resize.interpolation", filter, "bicubic"},
      {"RandomCrop.size", crop, {224, 224, 3}},
      {"ResizeThenRandomCrop.size", size, {256, 256}},
      {"ResizeThenRandomCrop.crop_size", crop, {224, 224, 3}},
      {"ResizeThenRandomCrop.interpolation", filter, "bicubic"},
      {"CentralCrop.size", size, {224, 224}},
      {"CentralCrop.crop_proportion", number({.least = 0.01, .most = 1}), 0.875},
      {"CentralCrop.interpolation", filter, "bicubic"},
      {"RandomCropThenResize.size", size, {224, 224}},
      {"RandomCropThenResize.scale", list(share, {2}), {0.8, 1.0}},
      {"RandomCropThenResize.ratio", list(positive(), {2}), {0.75, 1.33}},
      {"RandomCropThenResize.interpolation", filter, "bicubic"},
      {"Translate.width_shift_range", share, 0.1},
      {"Translate.height_shift_range", share, 0.1},
      {"Translate.padding_strategy", padding, "REFLECT"},
      {"Cutout.length", side, 16},
      {"Pad.padding", list(whole(0, 16384), {1, 2, 4}), Json::array({1})},
      {"Pad.padding_strategy", padding, "REFLECT"},
      {"Pad.pad_constant_value", any, 0},
      {"ColorJitter.brightness", number({.most = 1e6}), 0.05},
      {"ColorJitter.contrast", list(number(), {2}), {0.7, 1.3}},
      {"ColorJitter.saturation", list(number(), {2}), {0.6, 1.6}},
      {"ColorJitter.hue", number({.most = 0.5}), 0.08},
      {"ColorJitter.clip", list(any, {2}), {0.0, 0.0}},
  };
}

SettingType optimizer_name() {
  return one_of({"sgd", "sgd_momentum", "sgd_nesterov", "adagrad", "adadelta", "rmsprop", "adam",
                 "adam_amsgrad", "nadam", "radam"});
}

std::vector<Key> optimizer_keys() {
  return {
      {"name", optimizer_name(), "sgd_nesterov"},
      {"lr", positive(), 1e-4},
      {"momentum", fraction(), 0.9},
      {"weight_decay", number(), nullptr},
      {"clipnorm", number(), 0.0},
      {"clipvalue", number(), 0.0},
      {"lookahead", boolean(), false},
      {"sync_period", whole(1), 6},
      {"lr_decay_strategy.activate", boolean(), true},
  };
}

std::vector<Key> schedule_keys() {
  return {
      {"strategy",
       empty_or({"exponential_decay", "step_decay", "step_decay_schedule", "explicit_schedule",
                 "polynomial_decay", "inverse_time_decay", "cosine_decay", "lr_reduce_on_plateau",
                 "one_cycle", "flat_and_anneal", "lr_finder"}),
       "lr_reduce_on_plateau"},
      {"decay_rate", positive(), 0.5},
      {"drop_after_num_epoch", whole(1), 10},
      {"drop_schedule", list(whole(0)), {30, 50, 70}},
      {"list_lr", list(positive()), {0.01, 0.001, 0.0001}},
      {"power", positive(), 5},
      {"decay_step", positive(), 1.0},
      {"staircase", boolean(), false},
      {"alpha", number(), 0.01},
      {"patience", whole(0), 10},
      {"min_lr", number(), 1e-5},
      {"max_lr", positive(), 0.1},
      {"min_momentum", fraction(), 0.8},
      {"max_momentum", fraction(), 0.95},
      {"phase_1_pct", number({.most = 1}), 0.3},
      {"max_steps", whole(1), 200},
  };
}

/// The second names are those of the search trainer's first version.
std::vector<Key> search_keys() {
  return {
      {"temperature.init_value", positive(), 5, "temperature.init_value"},
      {"temperature.decay_rate", number({.most = 1, .above_least = true}), 0.956, "temperature.decay_rate"},
      {"temperature.decay_steps", whole(1), 1, "temperature.decay_steps"},
      {"optimizer.name", optimizer_name(), "adam", "arch_optimizer_param.name"},
      {"optimizer.lr", positive(), 0.1, "arch_optimizer_param.lr"},
      {"optimizer.momentum", fraction(), 0.9, "arch_optimizer_param.momentum"},
      {"num_warmup", whole(0), 10},
      {"exported_architecture", path(), "export.yml", "exported_architecture"},
      {"weight_decay", number(), 1e-4},
      {"arch_param_decay", number(), 5e-4},
  };
}

bool lies_under(std::string_view name, std::string_view section) {
  return name.size() > section.size() && name.starts_with(section) && name[section.size()] == '.';
}

}  // namespace

const std::vector<Key>& keys() {
  static const std::vector<Key> kKeys = [] {
    std::vector<Key> all;
    const auto add = [&](const std::string& section, std::vector<Key> some) {
      for (Key& key : some) all.emplace_back(std::move(key)).name.insert(0, section);
    };
    add("", run_keys());
    add("", model_keys());
    add("dataloader.", data_keys());
    add("optimizer.", optimizer_keys());
    add("optimizer.lr_decay_strategy.lr_params.", schedule_keys());
    add("arch_search.", search_keys());
    return all;
  }();
  return kKeys;
}

const Key* find_key(std::string_view name) {
  const auto found =
      std::ranges::find_if(keys(), [&](const Key& key) { return key.name == name || key.flat == name; });
  return name.empty() || found == keys().end() ? nullptr : &*found;
}

bool is_section(std::string_view name) {
  return std::ranges::any_of(
      keys(), [&](const Key& key) { return lies_under(key.name, name) || lies_under(key.flat, name); });
}

bool is_search_key(std::string_view name) { return lies_under(name, "arch_search") || name == "log_arch"; }

}  // namespace gradus::upstride
