#include "train/setup/pretrained.h"

#include <algorithm>

#include <ranges>
#include "base/digest.h"
#include "base/messages.h"
#include "base/text.h"
#include "net/hub.h"
#include "settings/timm_config.h"
#include "train/storage/model_file.h"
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

/// Whether the file's head takes the same features, but is for other classes.
bool is_for_other_classes(const ModelFile& file, const RunConfig& config, const Head& head) {
  size_t resized = 0;
  for (const Variable parameter : head.parameters) {
    const auto stored = file.entries().find(parameter.name());
    const Shape ours = file_shape(parameter.shape());  // The classes come first.
    if (stored == file.entries().end() ||
        !std::ranges::equal(stored->second.shape | std::views::drop(1), ours | std::views::drop(1)))
      return false;
    resized += stored->second.shape != ours ? 1 : 0;
  }
  const bool is_renamed =
      config.data.classes && !file.classes().empty() && *config.data.classes != file.classes();
  return !head.parameters.empty() && (resized == head.parameters.size() || (resized == 0 && is_renamed));
}

/// Whether a convolution takes one channel, and the file has it for three.
bool needs_grey_filter(const ModelFile& file, Variable kernel) {
  const auto stored = file.entries().find(kernel.name());
  return kernel.rank() == 4 && kernel.dim(2) == 1 && stored != file.entries().end() &&
         stored->second.shape == file_shape({kernel.dim(0), kernel.dim(1), 3, kernel.dim(3)});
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

std::optional<fs::path> timm_config_file(const std::string& weights) { return part_of(weights, kConfigFile); }

std::optional<std::string> pretrained_digest(const RunConfig& config) {
  const std::optional<std::string>& given = config.model.weights;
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

std::vector<std::string> load_pretrained(const RunConfig& config, const Scope& model,
                                         const std::vector<Variable>& weights, Session& session) {
  const std::optional<std::string>& given = config.model.weights;
  if (!given) return {};
  ModelFile file(part_of(*given, kWeightsFile).value_or(*given));
  std::vector<std::string> notes;
  std::set<std::string> left_out;
  // A search may start from a trained network, which has no alphas.
  for (const Variable weight : weights) {
    if (!file.entries().contains(weight.name())) left_out.insert(weight.name());
  }
  for (const Variable weight : weights_of(model)) left_out.erase(weight.name());
  const Head& head = ScopeTree::of(model).head;
  if (is_for_other_classes(file, config, head)) {
    std::vector<std::string> names;
    for (const Variable parameter : head.parameters) {
      left_out.insert(names.emplace_back(parameter.name()));
      // Random logits would first send noise into the features.
      if (head.is_linear) session.write(parameter, Tensor(parameter.type()));
    }
    notes.push_back(fmt::format("{} are for other classes, and start {}", join(names, " and "),
                                head.is_linear ? "from zero" : "afresh"));
  }

  const std::vector<Variable> kernels = parameters_with(Role::kernel, model);
  if (!kernels.empty() && needs_grey_filter(file, kernels[0])) {
    const Variable first = kernels[0];
    const TensorType in_colour{f32, {first.dim(0), first.dim(1), 3, first.dim(3)}};
    session.write(first, summed_over_colours(read_weight(file, file.result_name(first.name()), in_colour)));
    left_out.insert(first.name());
    notes.push_back(first.name() + " is summed over its three colours, for grey images");
  }
  load_weights(file, weights, session, WeightSet::result, left_out);
  if (const std::optional<fs::path> timm = timm_config_file(*given))
    notes.push_back(TimmConfig(*timm).check(config.data.val_transforms, config.image[2]));
  return notes;
}

}  // namespace gradus
