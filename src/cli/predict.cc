#include "base/environment.h"
#include "base/messages.h"
#include "base/signals.h"
#include "cli/commands.h"
#include "train/inference/sorted_folders.h"
#include "train/report/heat_map.h"
#include "train/resolve/resolve.h"

namespace gradus {

void predict_command(Arguments& arguments) {
  const bool wants_json = arguments.take_switch("json");
  const bool wants_csv = arguments.take_switch("csv");
  if (wants_json && wants_csv)
    throw error("command line", "has both --json and --csv").fix("keep one of the two");
  const std::optional<int64_t> given_top = arguments.take_count("top");
  std::optional<double> min_confidence;
  if (const std::optional<std::string> given = arguments.take_value("min-confidence"))
    min_confidence = parse_confidence(*given, "--min-confidence");
  const std::optional<std::string> sorted_folder = arguments.take_value("sort-into");
  const std::optional<std::string> heat_map_folder = arguments.take_value("heatmaps");
  const std::string use = arguments.take_value("use").value_or(kDefaultUse);
  SavedModel model = open_model(arguments.expect_word("MODEL"), use);
  std::vector<std::string> paths{arguments.expect_word("PATH")};
  while (const std::optional<std::string> word = arguments.take_word()) paths.push_back(*word);
  Settings settings = take_settings(arguments, settings_of(model.file)).finish();
  std::vector<fs::path> written;
  for (const std::optional<std::string>& folder : {sorted_folder, heat_map_folder}) {
    if (folder) written.emplace_back(expand_home(*folder));
  }
  const std::vector<std::string> pictures = pictures_in(paths, written);
  Predictor predictor(std::move(model), std::move(settings));
  const PredictionWriter writer(predictor, given_top, min_confidence);
  std::optional<HeatMapFolder> heat_maps;
  if (heat_map_folder) heat_maps.emplace(expand_home(*heat_map_folder), predictor.config());
  std::optional<SortedFolders> sorted;
  if (sorted_folder) sorted.emplace(expand_home(*sorted_folder), writer);

  int64_t done = 0;
  int64_t unread = 0;
  predictor.predict(pictures, [&](const Prediction& prediction) {
    const std::string& path = pictures[prediction.index];
    std::optional<HeatMap> heat_map;
    if (heat_maps && prediction.fault.empty()) {
      const Tensor evidence = predictor.evidence_of(prediction);
      heat_map = {heat_maps->write(path, prediction, evidence), evidence};
    }
    if (sorted) sorted->add(path, prediction);
    if (wants_csv && done == 0) print_line(writer.csv_header());
    if (wants_json) {
      print_line(writer.as_json(path, prediction, heat_map));
    } else {
      print_line(wants_csv ? writer.as_csv(path, prediction) : writer.as_text(path, prediction));
    }
    check_stdout();
    if (stop_requested()) throw Stopped();
    ++done;
    unread += prediction.probabilities.empty() ? 1 : 0;
  });
  if (unread > 0) {
    throw error("predict", "{} of {} files could not be read; each has its line in the output", unread, done)
        .fix("repair them, or leave them out");
  }
}

}  // namespace gradus
