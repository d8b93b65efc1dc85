#include "train/storage/model_file.h"

#include <algorithm>

#include "base/text.h"
#include "formats/json_reader.h"
#include "models/own_model.h"
#include "settings/reader.h"

namespace gradus {
namespace {

constexpr const char* kProgress = "gradus_progress";
constexpr const char* kRecording = "gradus_graph";

}  // namespace

ModelFile::ModelFile(fs::path path) : SafetensorsFile(std::move(path)) {
  if (is_checkpoint()) verify_checksum();
  if (describes_itself() && field("gradus_format") != std::to_string(kRunFormat)) {
    throw error(this->path().string(), "has format {:.20}, and this gradus reads format {}",
                field("gradus_format"), kRunFormat)
        .fix("use a newer gradus");
  }
}

std::string ModelFile::field(const std::string& name) const {
  return describes_itself() && metadata().contains(name) ? metadata().at(name) : "";
}

Settings ModelFile::settings() const {
  SettingsReader reader;
  reader.read_text(field("settings"), path().string() + ", its settings");
  Settings settings = reader.finish();
  if (const std::string recording = field(kRecording); !recording.empty()) {
    settings.own_model =
        std::make_shared<Model>(replayed(settings.find<std::string>("model.name").value_or(""), recording,
                                         settings.find<int64_t>("model.num_classes").value_or(1)));
  }
  return settings;
}

std::vector<std::string> ModelFile::classes() const {
  if (!describes_itself()) return {};
  const auto names = parse_json(field("classes"));
  if (!names.is_array() || !std::ranges::all_of(names, [](const auto& name) { return name.is_string(); }))
    throw error(path().string(), "its classes are not a list of names").fix("export it again");
  return names.get<std::vector<std::string>>();
}

int64_t ModelFile::step() const { return parse_integer(field("step")).value_or(0); }

// By two signs, so that damage to either cannot pass a checkpoint off as a file without a checksum.
bool ModelFile::is_checkpoint() const { return metadata().contains(kProgress) || !field("checksum").empty(); }

Progress ModelFile::progress() const {
  if (const std::optional<Progress> progress = Progress::from_text(field(kProgress))) return *progress;
  throw error(path().string(), "is not a checkpoint").fix("give a file from a run's checkpoints folder");
}

Metadata ModelFile::model_metadata() const {
  Metadata kept = metadata();
  kept.erase(kProgress);
  kept.erase("checksum");
  return kept;
}

Metadata model_metadata(const Settings& settings, const Dataset& data, int64_t step) {
  Metadata metadata{{"format", "pt"},  // What tells other tools that the layouts are PyTorch's.
                    {"gradus_format", std::to_string(kRunFormat)},
                    {"settings", settings.to_json().dump()},
                    {"classes", Json(data.classes).dump()},
                    {"data_fingerprint", fingerprint(data)},
                    {"step", std::to_string(step)}};
  if (settings.own_model) metadata[kRecording] = settings.own_model->recording;
  return metadata;
}

Metadata checkpoint_metadata(const Settings& settings, const Dataset& data, const Progress& progress) {
  Metadata metadata = model_metadata(settings, data, progress.step);
  metadata[kProgress] = progress.to_text();
  return metadata;
}

}  // namespace gradus
