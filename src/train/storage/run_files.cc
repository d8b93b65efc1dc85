#include "train/storage/run_files.h"

#include <algorithm>
#include <ranges>

#include "base/messages.h"
#include "base/text.h"
#include "formats/json_reader.h"
#include "settings/reader.h"

namespace gradus {
namespace {

std::string checkpoint_name(int64_t step) { return fmt::format("step-{:08}.safetensors", step); }

std::optional<int64_t> step_in_name(const fs::path& file) {
  const std::string stem = file.stem().string();
  const std::optional<int64_t> step = parse_integer(stem.substr(stem.find('-') + 1));
  return step && file.filename() == checkpoint_name(*step) ? step : std::nullopt;
}

}  // namespace

fs::path RunFiles::checkpoint(int64_t step) const { return checkpoint_folder() / checkpoint_name(step); }

bool markers_differ(const Json& saved, const Json& current, const char* key) {
  return saved.is_object() && saved.contains(key) && current.contains(key) && saved[key] != current[key];
}

bool has_known_format(const Json& marker) {
  return marker.contains("format") && marker["format"].is_number_integer() &&
         is_known_format(marker["format"]);
}

Json RunFiles::read_marker() const {
  constexpr int64_t kLargestMarker = 4096;
  std::error_code missing;
  const bool is_there = fs::file_size(marker(), missing) <= kLargestMarker;
  return is_there ? Json(parse_json(read_file(marker(), kLargestMarker))) : Json();
}

std::optional<Settings> RunFiles::settings() const {
  if (!has_known_format(read_marker()) || !path_exists(config())) return std::nullopt;
  SettingsReader reader;
  reader.read_file(config());
  return reader.finish_saved();
}

std::vector<int64_t> RunFiles::checkpoint_steps() const {
  std::vector<int64_t> steps;
  for (const fs::path& file : files_in(checkpoint_folder())) {
    if (const std::optional<int64_t> step = step_in_name(file)) steps.push_back(*step);
  }
  std::ranges::sort(steps);
  return steps;
}

std::optional<ModelFile> RunFiles::newest_checkpoint() const {
  const std::vector<int64_t> steps = checkpoint_steps();
  if (steps.empty()) return std::nullopt;
  for (const int64_t step : std::views::reverse(steps)) {
    try {
      ModelFile file(checkpoint(step));
      if (file.progress().step != step) throw error(file.path().string(), "holds step {}", file.step());
      return file;
    } catch (const Error& damage) {
      print_warning(fmt::format("{}; it is passed over", split_lines(damage.what()).front()),
                    "restore it from a copy, or delete it");
    }
  }
  throw error(checkpoint_folder().string(), "holds no sound checkpoint")
      .fix("put back a sound copy of one, or remove the run's folder to start again");
}

std::optional<RunFiles> RunFiles::of_checkpoint(const fs::path& file) {
  const RunFiles run{(file.parent_path() / "..").lexically_normal()};
  std::error_code missing;
  const bool is_inside = fs::equivalent(file.parent_path() / ".", run.checkpoint_folder(), missing);
  return is_inside && step_in_name(file) ? std::optional(run) : std::nullopt;
}

std::optional<RunFiles> RunFiles::of_model(const ModelFile& file) {
  std::error_code missing;
  const RunFiles run{fs::canonical(file.path(), missing).parent_path().parent_path()};
  if (missing || !file.describes_itself()) return std::nullopt;
  const Json facts = run.read_marker();
  const bool is_same = facts.is_object() && facts.value(kFingerprint, Json()) == file.data_fingerprint();
  return is_same ? std::optional(run) : std::nullopt;
}

}  // namespace gradus
