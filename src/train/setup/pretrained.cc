#include "train/setup/pretrained.h"

#include <algorithm>

#include "base/digest.h"
#include "base/messages.h"
#include "net/hub.h"
#include "train/observers/rate_finder.h"
#include "train/search/search_settings.h"
#include "train/setup/timm_config.h"
#include "train/storage/model_file.h"
#include "train/storage/run_files.h"
#include "train/storage/weights.h"

namespace gradus {
namespace {

constexpr const char* kConfigFile = "config.json";
constexpr const char* kWeightsFile = "model.safetensors";

/// A path wins over a name, unless that starts with hf-hub:.
std::optional<HubModel> on_hub(const std::string& weights) {
  const bool is_path = path_exists(weights) || weights.ends_with(".safetensors") ||
                       path_exists(fs::path(weights.substr(0, weights.find('@'))).parent_path());
  return is_path && !HubModel::has_prefix(weights) ? std::nullopt : HubModel::named(weights);
}

/// A model's file: in the folder, on the hub, or nothing where model.weights is one file.
std::optional<fs::path> part_of(const std::string& weights, const std::string& file) {
  if (const std::optional<HubModel> model = on_hub(weights))
    return model->fetch(file, {kConfigFile, kWeightsFile});
  return path_exists(fs::path(weights) / kConfigFile) ? std::optional(fs::path(weights) / file)
                                                      : std::nullopt;
}

void adopt_recipe(Settings& settings) {
  if (is_search(settings)) return;
  const auto adopt = [&](const Json& values) {
    for (const auto& [name, value] : values.items()) {
      if (!settings.is_given(name)) settings.set(name, value);
    }
  };
  // Who gives a norm group wants live statistics, and a batch that the group fits.
  const bool has_groups = settings.is_given("model.norm_group");
  adopt({{"num_epochs", 5}, {"optimizer.name", "adamw"}, {"schedule.name", "warmup_cosine"}});
  if (!has_groups) adopt({{"batch_size", 16}});
  if (settings.get("schedule.name") == "warmup_cosine") adopt({{"schedule.warmup_epochs", 1.0}});
  if (settings.get("optimizer.name") != "adamw") return;  // The rest was chosen for it.
  adopt({{"optimizer.learning_rate", 0.0001},
         {"optimizer.weight_decay", 0.01},
         {"model.freeze_statistics", !has_groups}});
  // The factor belongs to the recipe's rate, and must not multiply one that the user gives or looks for.
  if (!settings.is_given("optimizer.learning_rate") && !settings.is_given("schedule.learning_rates") &&
      !finds_rate(settings))
    adopt({{"optimizer.classifier_factor", 300.0}});
}

void adopt_from_gradus(Settings& settings, const ModelFile& weights) {
  adopt_recipe(settings);
  const Settings theirs = weights.settings();
  if (is_search(theirs) && !is_search(settings)) {
    throw error(weights.path().string(),
                "holds the supernet of a search, whose weights serve no other network")
        .fix("train what it found from scratch, with --model.architecture=architecture.yaml");
  }
  if (theirs.get("data.channels") == 1) settings.fill_in("data.channels", 1);
  settings.fill_in("model.name", theirs.get("model.name"));
  for (const char* name :
       {"model.architecture", "model.factor", "model.auxiliary_weight", "model.algebra", "model.algebra_span",
        "model.algebra_blocks", "model.to_algebra", "model.from_algebra", "model.algebra_norm"}) {
    if (!settings.is_given(name)) settings.set(name, theirs.get(name));
  }
  if (settings.is_given("data.train_transforms")) return;
  if (settings.is_given("model.input_size") &&
      settings.get("model.input_size") != theirs.get("model.input_size")) {
    return print_warning("at another input size the default transforms apply, but the weights expect " +
                         to_flow_yaml(theirs.get("data.val_transforms")));
  }
  for (const char* name : {"data.train_transforms", "data.val_transforms"})
    settings.fill_in(name, theirs.get(name));
}

/// A run that resumes has saved what its first weights brought, and keeps that even if they have gone or
/// would bring something else now. Returns whether there is such a run.
bool adopt_from_run(Settings& settings) {
  const std::optional<std::string> folder = settings.find<std::string>("run_dir");
  const std::optional<Settings> saved = folder ? RunFiles{*folder}.settings() : std::nullopt;
  if (!saved || saved->get("model.weights") != settings.get("model.weights")) return false;
  for (const Setting& setting : setting_table()) {
    if (setting.kind == SettingKind::identity && !settings.is_given(setting.name))
      settings.set(setting.name, saved->get(setting.name));
  }
  return true;
}

/// The path of the last dense layer.
std::string classifier_of(const std::vector<Variable>& weights) {
  const auto last = std::ranges::find(weights.rbegin(), weights.rend(), 2, &Variable::rank);
  return last == weights.rend() ? "" : last->name().substr(0, last->name().rfind('.'));
}

/// Whether the file's classifier takes the same features, but is for other classes.
bool is_for_other_classes(const ModelFile& file, const Settings& settings, Variable weight,
                          const std::string& bias) {
  const auto shape_of = [&](const std::string& name) {
    return file.entries().contains(name) ? file.entries().at(name).shape : Shape();
  };
  const Shape stored = shape_of(weight.name());
  if (stored.size() != 2 || stored[1] != weight.dim(0) || shape_of(bias) != Shape{stored[0]}) return false;
  const auto ours = settings.find<std::vector<std::string>>("data.classes");
  return stored[0] != weight.dim(1) || (ours && !file.classes().empty() && *ours != file.classes());
}

/// [H, W, 3, C] to [H, W, 1, C]: what the filter gives for a grey image.
Tensor summed_over_colours(const Tensor& filter) {
  const Shape& shape = filter.shape();
  const Tensor sum({f32, {shape[0], shape[1], 1, shape[3]}});
  for (int64_t i = 0; i < std::ssize(filter.values()); ++i)
    sum.values()[i / (3 * shape[3]) * shape[3] + i % shape[3]] += filter.values()[i];
  return sum;
}

}  // namespace

void adopt_from_weights(Settings& settings, const Shape& image) {
  const std::optional<std::string> weights = settings.find<std::string>("model.weights");
  if (!weights || adopt_from_run(settings)) return;
  if (const std::optional<fs::path> config = part_of(*weights, kConfigFile)) {
    TimmConfig(*config).fill_in(settings, image[2]);
    adopt_recipe(settings);
  } else if (path_exists(*weights)) {
    if (const ModelFile file(*weights); file.describes_itself()) adopt_from_gradus(settings, file);
  }
}

std::optional<std::string> pretrained_digest(const Settings& settings) {
  const std::optional<std::string> given = settings.find<std::string>("model.weights");
  if (!given) return std::nullopt;
  fs::path path = is_folder(*given) ? fs::path(*given) / kWeightsFile : fs::path(*given);
  if (const std::optional<HubModel> model = on_hub(*given)) path = model->cached(kWeightsFile).value_or("");
  if (!path_exists(path)) return std::nullopt;
  SafetensorsFile file(path);
  ContentHash hash;
  for (const auto& [name, entry] : file.entries()) {
    hash.add(name + entry.dtype + to_string(entry.shape));
    file.read_stored(name, [&](std::string_view bytes) { hash.add(bytes); });
  }
  return fmt::format("{:016x}", hash.value());
}

optim::Transform scale_classifier(const std::vector<Variable>& weights, double factor) {
  return [factor, head = classifier_of(weights) + "."](const Scope&, optim::Updates updates) {
    for (auto& [parameter, update] : updates) {
      if (factor != 1 && parameter.name().starts_with(head)) update = update * factor;
    }
    return updates;
  };
}

std::vector<std::string> load_pretrained(const Settings& settings, const std::vector<Variable>& weights,
                                         Session& session) {
  const std::optional<std::string> given = settings.find<std::string>("model.weights");
  if (!given) return {};
  ModelFile file(part_of(*given, kWeightsFile).value_or(*given));
  std::vector<std::string> notes;
  std::set<std::string> left_out;
  for (const Variable weight : weights) {  // A search may start from a trained network, which has no alphas.
    if (weight.name().starts_with("architecture.") && !file.entries().contains(weight.name()))
      left_out.insert(weight.name());
  }

  const std::string head = classifier_of(weights);
  const auto head_weight = std::ranges::find(weights, head + ".weight", &Variable::name);
  if (head_weight != weights.end() && is_for_other_classes(file, settings, *head_weight, head + ".bias")) {
    left_out = {head + ".weight", head + ".bias"};
    // Random logits would first send noise into the features.
    session.write(*head_weight, Tensor(head_weight->type()));
    notes.push_back(fmt::format("{0}.weight and {0}.bias are for other classes, and start from zero", head));
  }

  const Variable first = weights[0];
  const auto stored = file.entries().find(first.name());
  if (first.rank() == 4 && first.dim(2) == 1 && stored != file.entries().end() &&
      stored->second.shape == Shape{first.dim(3), 3, first.dim(0), first.dim(1)}) {
    session.write(first,
                  summed_over_colours(read_weight(file, file.result_name(first.name()),
                                                  {f32, {first.dim(0), first.dim(1), 3, first.dim(3)}})));
    left_out.insert(first.name());
    notes.push_back(first.name() + " is summed over its three colours, for grey images");
  }
  load_weights(file, weights, session, WeightSet::result, left_out);
  if (const std::optional<fs::path> config = part_of(*given, kConfigFile))
    notes.push_back(TimmConfig(*config).check(settings, first.dim(2)));
  return notes;
}

}  // namespace gradus
