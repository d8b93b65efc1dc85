#include "train/setup/weights_source.h"

#include "base/digest.h"
#include "base/error.h"
#include "base/shape.h"
#include "base/text.h"
#include "net/hub.h"
#include "train/storage/run_files.h"
#include "train/storage/saved_model.h"

namespace gradus {
namespace {

constexpr const char* kConfigFile = "config.json";
constexpr const char* kPreprocessorFile = "preprocessor_config.json";
constexpr const char* kWeightsFile = "model.safetensors";

/// A path wins over a name, unless that starts with hf-hub:.
std::optional<HubModel> on_hub(const std::string& weights) {
  const bool is_path = path_exists(weights) || weights.ends_with(".safetensors") ||
                       path_exists(fs::path(weights.substr(0, weights.find('@'))).parent_path());
  return is_path && !HubModel::has_prefix(weights) && weights != kDefaultWeights ? std::nullopt
                                                                                 : HubModel::named(weights);
}

fs::path file_of(const std::string& weights, const std::string& file) {
  const std::optional<HubModel> model = on_hub(weights);
  return model ? model->fetch(file, {kConfigFile, kWeightsFile}) : fs::path(weights) / file;
}

fs::path local_weights_file(const fs::path& path) {
  if (path_exists(RunFiles{path}.marker())) return open_model(path).file.path();
  return is_folder(path) ? path / kWeightsFile : path;
}

/// Its user may not have asked for any weights, so the error also names the way without them.
fs::path default_weights_file() {
  try {
    file_of(kDefaultWeights, kConfigFile);
    return file_of(kDefaultWeights, kWeightsFile);
  } catch (const Error& failure) {
    throw error(kDefaultWeights, "the pretrained weights are not on this machine, and cannot be fetched ({})",
                split_lines(failure.what()).front())
        .fix(
            "connect once; or download its config.json and model.safetensors elsewhere, and give their "
            "folder with --model.weights=FOLDER --recipe=probe; "
            "or train without them, with --recipe=scratch");
  }
}

}  // namespace

fs::path weights_file(const std::string& weights) {
  if (weights == kDefaultWeights) return default_weights_file();
  return on_hub(weights) ? file_of(weights, kWeightsFile) : local_weights_file(weights);
}

std::optional<HubConfig> hub_config_of(const std::string& weights) {
  if (weights == kDefaultWeights) return HubConfig::of_default_weights();
  const fs::path config = file_of(weights, kConfigFile);
  if (!path_exists(config)) return std::nullopt;
  return HubConfig::read(config, [&] { return file_of(weights, kPreprocessorFile); });
}

std::optional<std::string> pretrained_digest(const RunConfig& config) {
  const std::optional<std::string>& given = config.model.weights;
  if (!given) return std::nullopt;
  const std::optional<HubModel> model = on_hub(*given);
  const fs::path path = model ? model->cached(kWeightsFile).value_or("") : local_weights_file(*given);
  if (!path_exists(path)) return std::nullopt;
  SafetensorsFile file(path);
  ContentHash hash;
  for (const auto& [name, entry] : file.entries()) {
    hash.add(name + entry.dtype + to_string(entry.shape));
    file.read_stored(name, [&](std::string_view bytes) { hash.add(bytes); });
  }
  return fmt::format("{:016x}", hash.value());
}

}  // namespace gradus
