#include "train/train.h"

#include "base/text.h"
#include "train/console.h"
#include "train/loop.h"
#include "train/metrics_log.h"
#include "train/resolve.h"
#include "train/run_folder.h"
#include "train/summary.h"
#include "train/weights.h"

namespace gradus {
namespace {

Metadata metadata_of(const Experiment& experiment) {
  return {{"format", "pt"},  // What tells other tools that the layouts are PyTorch's.
          {"gradus_format", std::to_string(kRunFormat)},
          {"settings", experiment.settings.to_json().dump()},
          {"classes", Json(experiment.data.classes).dump()},
          {"step", std::to_string(experiment.timeline.steps())}};
}

}  // namespace

void train(Settings settings, std::vector<std::string> notes) {
  check_settings(settings);
  Dataset data = open_data(settings);
  Experiment experiment(std::move(settings), std::move(data));
  const RunFolder folder(experiment.settings, experiment.data, experiment.timeline.steps());
  if (folder.held_this_run())
    notes.emplace_back("the folder holds this run already; it starts again from its first step");
  for (const std::string& line : summary_of(experiment, notes)) print_line(line);

  {
    Console console(experiment.timeline.steps());
    MetricsLog metrics(folder.metrics_file());
    run_loop(experiment, std::array<Observer*, 2>{&metrics, &console});
  }

  const fs::path exported = folder.export_file();
  save_weights(exported, experiment.learner.programs().weights, experiment.learner.session(),
               metadata_of(experiment));
  print_line("exported: " + exported.string());
}

}  // namespace gradus
