#include "train/storage/model_file.h"

#include <algorithm>
#include <ranges>

#include "base/table.h"
#include "base/text.h"
#include "data/digests.h"
#include "data/sources/downloads.h"
#include "formats/json_reader.h"
#include "models/own_model.h"
#include "optim/effects.h"
#include "settings/reader.h"
#include "train/storage/confidence.h"
#include "train/storage/transformers_names.h"

namespace gradus {
namespace {

constexpr const char* kProgress = "gradus_progress";
constexpr const char* kRecording = "gradus_graph";

/// Whether a setting says what the model computes, how pictures are prepared for it, or how it is scored.
bool describes_model(const Setting& setting) {
  const std::string_view name = setting.name;
  if (setting.kind != SettingKind::identity || name == "model.weights") return false;
  return name.starts_with("model.") || name.starts_with("data.") || name.starts_with("loss.") ||
         name == "task" || name == "precision" || name == "batch_size" || name == "seed" ||
         name == "search.enabled";
}

/// The settings that describe the model, as JSON. data.source is included only for a public data set.
std::string model_description(const RunConfig& config, bool names_source = true) {
  Json tree = config.settings.to_json(describes_model);
  const auto& source = config.data.source;
  const bool is_public = source == "shapes" || find_named(named_downloads(), source) != nullptr;
  if (is_public && names_source) tree["data"]["source"] = source;
  return tree.dump();
}

/// torch.compile wraps a model, or any part of one, in a module of this name.
std::string without_compile_marks(const std::string& name) {
  constexpr std::string_view kMark = "_orig_mod.";
  std::string plain = name;
  for (size_t at = 0; (at = plain.find(kMark, at)) != std::string::npos;) plain.erase(at, kMark.size());
  return plain;
}

}  // namespace

std::vector<double> parse_thresholds(const std::string& text, int64_t classes, const fs::path& file) {
  const auto list = parse_json(text);
  const auto is_probability = [](const auto& item) { return item.is_number() && item >= 0 && item <= 1; };
  if (!list.is_array() || std::ssize(list) != classes || !std::ranges::all_of(list, is_probability))
    throw error(file.string(), "its thresholds are not {} probabilities", classes).fix("export it again");
  return list.get<std::vector<double>>();
}

ModelFile::ModelFile(fs::path path) : SafetensorsFile(std::move(path)) {
  if (is_checkpoint()) verify_checksum();
  const int64_t format = parse_integer(field("gradus_format")).value_or(0);
  if (describes_itself() && !is_known_format(format)) {
    throw error(this->path().string(), "has format {:.20}, and this gradus reads formats up to {}",
                field("gradus_format"), kRunFormat)
        .fix("use a newer gradus");
  }
  progress_ = field(kProgress);
  if (format == 1) {
    rename_tensors(tensor_name_from_format_1);
    progress_ = progress_from_format_1(progress_);
  }
  if (!describes_itself()) rename_tensors(without_compile_marks);
  take_timm_names_if_needed();
  const std::string updates = std::string(kMovingAveragePrefix) + optim::kAveragedUpdates;
  has_moving_average_ = is_checkpoint() && entries().contains(updates) && read(updates) != Tensor(0);
}

void ModelFile::drop_prefix_for(const std::vector<Variable>& weights) {
  const auto is_here = [&](Variable weight) { return entries().contains(weight.name()); };
  while (!describes_itself() && !entries().empty() && std::ranges::none_of(weights, is_here)) {
    const std::string& first = entries().begin()->first;
    const std::string prefix = first.substr(0, first.find('.') + 1);
    if (prefix.empty() || !entries().rbegin()->first.starts_with(prefix)) return;
    rename_tensors([](const std::string& name) { return name.substr(name.find('.') + 1); });
    take_timm_names_if_needed();
  }
}

void ModelFile::take_timm_names_if_needed() {
  if (describes_itself() || std::ranges::none_of(std::views::keys(entries()), is_transformers_name)) return;
  is_from_transformers_ = true;
  rename_tensors(timm_name_of);
  for (int block = 0; entries().contains(fmt::format("blocks.{}.attn.query.weight", block)); ++block) {
    for (const char* kind : {"weight", "bias"}) {
      const auto name = [&](const char* part) {
        return fmt::format("blocks.{}.attn.{}.{}", block, part, kind);
      };
      if (entries().contains(name("query")))
        stack_tensors({name("query"), name("key"), name("value")}, name("qkv"));
    }
  }
}

std::string ModelFile::field(const std::string& name) const {
  return describes_itself() && metadata().contains(name) ? metadata().at(name) : "";
}

Settings ModelFile::settings() const {
  SettingsReader reader;
  reader.read_text(field("settings"), path().string() + ", its settings");
  if (const std::string recording = field(kRecording); !recording.empty()) {
    const ModelConfig model = RunConfig(reader.finish()).model;
    reader.use_model(
        std::make_shared<Model>(replayed(model.name, recording, std::max<int64_t>(model.num_classes, 1))));
  }
  return reader.finish_saved();
}

std::vector<std::string> ModelFile::classes() const {
  if (!describes_itself()) return {};
  const auto names = parse_json(field("classes"));
  if (!names.is_array() || !std::ranges::all_of(names, [](const auto& name) { return name.is_string(); }))
    throw error(path().string(), "its classes are not a list of names").fix("export it again");
  return names.get<std::vector<std::string>>();
}

std::vector<double> ModelFile::thresholds(const RunConfig& config) const {
  const int64_t count = config.is_multi_label() ? config.model.num_classes : 0;
  const std::string text = field(kThresholds);
  return text.empty() || count == 0 ? std::vector(count, 0.5) : parse_thresholds(text, count, path());
}

int64_t ModelFile::step() const { return parse_integer(field("step")).value_or(0); }

// Checks two metadata keys, so that a checkpoint with one of them corrupted still has its checksum verified.
bool ModelFile::is_checkpoint() const { return metadata().contains(kProgress) || !field("checksum").empty(); }

Progress ModelFile::progress() const {
  if (const std::optional<Progress> progress = Progress::from_text(progress_)) return *progress;
  throw error(path().string(), "is not a checkpoint").fix("give a file from a run's checkpoints folder");
}

std::string ModelFile::result_name(const std::string& weight) const {
  std::string measured = std::string(kMeasuredPrefix) + weight;
  if (is_checkpoint() && entries().contains(measured)) return measured;
  const std::string average = std::string(kMovingAveragePrefix) + weight;
  return has_moving_average_ && entries().contains(average) ? average : weight;
}

Metadata ModelFile::model_metadata() const {
  Metadata kept = metadata();
  if (!describes_itself()) return kept;
  Confidence().write_to(kept);  // It holds for these very weights only.
  for (const char* key : {kProgress, "checksum", "averaged_from"}) kept.erase(key);
  const bool names_source = parse_json(field("settings")).contains("/data/source"_json_pointer);
  kept["settings"] = model_description(RunConfig(settings()), names_source);
  return kept;
}

Metadata model_metadata(const RunConfig& config, const Dataset& data, int64_t step) {
  Metadata metadata{{"format", "pt"},  // What tells other tools that the layouts are PyTorch's.
                    {"gradus_format", std::to_string(kRunFormat)},
                    {"settings", model_description(config)},
                    {"classes", Json(data.classes).dump()},
                    {"data_fingerprint", fingerprint(data)},
                    {"data_sample", sample_of_digests(data.train)},
                    {"step", std::to_string(step)}};
  if (config.settings.own_model) metadata[kRecording] = config.settings.own_model->recording;
  return metadata;
}

Metadata checkpoint_metadata(const RunConfig& config, const Dataset& data, const Progress& progress) {
  Metadata metadata = model_metadata(config, data, progress.step);
  metadata["settings"] = config.settings.to_json().dump();
  metadata[kProgress] = progress.to_text();
  if (!progress.thresholds.empty()) metadata[kThresholds] = Json(progress.thresholds).dump();
  return metadata;
}

}  // namespace gradus
