#include "train/comparison.h"

#include <algorithm>
#include <cmath>
#include <fstream>

#include "formats/json_reader.h"

namespace gradus {
namespace {

/// For a run that is under way, or of a release that wrote no result.json.
RunResult last_validation(const RunFiles& run) {
  RunResult result;
  std::ifstream lines(run.metrics());
  for (std::string text; std::getline(lines, text);) {
    const auto line = parse_json(text);
    const auto within = [&](const char* key, double most) {
      return line.contains(key) && line[key].is_number() && line[key] >= 0 && line[key] <= most;
    };
    if (!within("examples", 1e15) || !within("accuracy", 1) || line.value("kind", nlohmann::json()) != "eval")
      continue;
    result.examples = line["examples"];
    result.correct = std::llround(line["accuracy"].get<double>() * static_cast<double>(result.examples));
    if (within("mean_average_precision", 1)) result.mean_average_precision = line["mean_average_precision"];
  }
  return result;
}

}  // namespace

Comparison compare_runs(const std::vector<std::string>& folders) {
  Comparison comparison;
  std::vector<Settings> all;
  for (const std::string& folder : folders) {
    RunFiles files{folder};
    const std::optional<Settings> settings = is_folder(folder) ? files.settings() : std::nullopt;
    if (!settings)
      throw error(folder, "is no run folder").fix("give folders that `gradus train` has made, as in runs/*");
    all.push_back(*settings);
    files.exports = RunConfig(*settings).exports.dir;
    const std::optional<RunResult> result = RunResult::read(files);
    ComparedRun& run = comparison.runs.emplace_back(ComparedRun{folder,
                                                                result.value_or(RunResult()),
                                                                path_exists(files.report()),
                                                                seconds_spent(files),
                                                                {},
                                                                Json::object()});
    if (!result) run.result = last_validation(files);
    std::error_code missing;
    if (const uintmax_t bytes = fs::file_size(files.exported(), missing); !missing) run.model_bytes = bytes;
    comparison.has_same_data &= files.read_marker().value(kFingerprint, Json()) ==
                                RunFiles{folders[0]}.read_marker().value(kFingerprint, Json());
  }
  for (const Setting& setting : setting_table()) {
    const auto differs = [&](const Settings& one) {
      return one.get(setting.name) != all[0].get(setting.name);
    };
    if ((setting.kind == SettingKind::operational && setting.name != "data.source") ||
        std::ranges::none_of(all, differs))
      continue;
    for (size_t i = 0; i < all.size(); ++i)
      comparison.runs[i].settings[setting.name] = all[i].get(setting.name);
  }
  return comparison;
}

}  // namespace gradus
