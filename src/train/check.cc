#include "train/check.h"

#include <algorithm>

#include "data/labels.h"
#include "models/models.h"
#include "settings/hub/config.h"
#include "train/estimate.h"
#include "train/report/sample_sheet.h"
#include "train/resolve/resolve.h"
#include "train/run/summary.h"

namespace gradus {
namespace {

/// Of a split that trains.
void describe_training(const Dataset& data, const Survey& found, Checkup& result) {
  result.train_examples += data.train.size();
  for (size_t label = 0; const int64_t count : label_counts(data.train, std::ssize(result.classes)))
    result.classes[label++].train_examples += count;
  for (const auto& [index, fault] : found.train_faults)
    result.bad_files.push_back({data.train.name_of(index), fault});
  for (const auto& [validation, train] : found.twins)
    result.duplicates.push_back({data.train.name_of(train), data.validation.name_of(validation)});
}

void describe_data(const Dataset& data, const Survey& found, ThreadPool& pool, Checkup& result) {
  result.notes = data.notes;
  for (const std::string& name : data.classes) result.classes.push_back({name});
  describe_training(data, found, result);
  if (data.architecture.size() > 0) {
    const Dataset other{.train = data.architecture, .validation = data.validation};
    describe_training(other, survey(other, pool), result);
  }
  for (size_t label = 0; const int64_t count : label_counts(data.validation, std::ssize(result.classes)))
    result.classes[label++].val_examples = count;
  for (const auto& [index, fault] : found.validation_faults)
    result.bad_files.push_back({data.validation.name_of(index), fault});
}

/// Completes a checkup that has the run's summary.
void examine(const RunConfig& config, const Dataset& data, const Loader& training, ThreadPool& pool,
             Checkup& result) {
  std::erase_if(result.summary, [](const std::string& line) { return line.starts_with("run folder:"); });
  result.val_examples = data.validation.size();
  const Survey found = survey(data, pool);
  describe_data(data, found, pool, result);
  result.sheet = sample_sheet(config, data, training, pool, found.train_faults);
}

Checkup with_times(Checkup result, const Estimate& estimate) {
  for (const Estimate::Time& time : {estimate.once, estimate.in_epochs}) {
    result.computing_seconds += time.computing + time.writing;
    result.loading_seconds += time.loading;
  }
  return result;
}

}  // namespace

Json checkup_as_json(const Checkup& result) {
  const Json none = Json::array();
  Json fields{{"classes", none},
              {"train_examples", result.train_examples},
              {"val_examples", result.val_examples},
              {"train_counts", none},
              {"val_counts", none},
              {"bad_files", none},
              {"bad_file_errors", none},
              {"duplicates", none},
              {"notes", result.notes},
              {"parameters", result.parameters},
              {"peak_memory_bytes", result.peak_memory_bytes},
              {"estimated_seconds", result.computing_seconds + result.loading_seconds}};
  for (const auto& [name, train, val] : result.classes) {
    fields["classes"].push_back(name);
    fields["train_counts"].push_back(train);
    fields["val_counts"].push_back(val);
  }
  for (const auto& [place, fault] : result.bad_files) {
    fields["bad_files"].push_back(place);
    fields["bad_file_errors"].push_back(fault);
  }
  for (const auto& [train, val] : result.duplicates)
    fields["duplicates"].push_back({{"train", train}, {"val", val}});
  return fields;
}

Checkup check(Settings settings, const std::vector<std::string>& notes, const Dataset* arrays) {
  Resolved run = resolve_dry_run(std::move(settings), arrays, {}, estimate_time);
  const bool loads_weights = run.config.model.weights != kDefaultWeights;  // Those are known to fit.
  if (run.config.is_probe()) {
    Probe probe(run.config, run.data, {}, loads_weights ? Probe::Fill() : no_weights);
    Checkup result{.summary = summary_of(probe, notes),
                   .parameters = parameter_count(probe.network.scope),
                   .peak_memory_bytes = probe.network.memory().peak_bytes};
    examine(probe.config, probe.data, probe.loader, probe.network.pool(), result);
    return with_times(std::move(result), estimate_of(probe));
  }
  Experiment experiment(std::move(run.config), std::move(run.data), {}, nullptr, loads_weights);
  Checkup result{.summary = summary_of(experiment, nullptr, notes),
                 .parameters = experiment.programs.parameters,
                 .peak_memory_bytes = experiment.memory.peak_bytes};
  examine(experiment.config, experiment.data, experiment.train_loader, *experiment.resources.pool, result);
  return with_times(std::move(result), estimate_of(experiment));
}

}  // namespace gradus
