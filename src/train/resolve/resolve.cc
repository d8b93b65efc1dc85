#include "train/resolve/resolve.h"

#include "base/table.h"
#include "data/digests.h"
#include "data/example_list.h"
#include "data/sources/sources.h"
#include "settings/reader.h"
#include "train/resolve/earlier_run.h"
#include "train/resolve/steps.h"
#include "train/setup/device.h"
#include "train/setup/model.h"
#include "train/setup/weights_source.h"

namespace gradus {
namespace {

void check_milestones(const ScheduleConfig& schedule, const std::string& place,
                      const std::string& place_of_rates) {
  if (schedule.name != "multi_step") return;
  if (schedule.milestones.empty())
    throw error(place, "a multi_step schedule needs at least one milestone")
        .fix("list the epochs, as in [30, 60]");
  if (!std::ranges::is_sorted(schedule.milestones))
    throw error(place, "the milestones are not in ascending order").fix("put them in order");
  if (!schedule.learning_rates.empty() && schedule.learning_rates.size() != schedule.milestones.size()) {
    throw error(place_of_rates, "has {} rates for {} milestones", schedule.learning_rates.size(),
                schedule.milestones.size())
        .fix("give one for each; optimizer.learning_rate holds until the first");
  }
}

/// Refuses settings that contradict each other, whatever the data.
void check_settings(const Settings& settings) {
  const auto batch = settings.get<int64_t>("batch_size");
  const int64_t group = settings.find<int64_t>("model.norm_group").value_or(batch);
  const int64_t update = batch * settings.get<int64_t>("gradient_accumulation_steps");
  if (batch % group != 0 && (group % batch != 0 || update % group != 0)) {
    throw error(settings.place("model.norm_group"), "{} does not fit steps of {} examples and updates of {}",
                group, batch, update)
        .fix("choose a divisor of batch_size, or a multiple of it that divides the update");
  }
  const auto names = settings.find<std::vector<std::string>>("data.classes");
  const auto count = settings.find<int64_t>("model.num_classes");
  if (names && count && std::ssize(*names) != *count) {
    throw error(settings.place("data.classes"), "has {} names, but model.num_classes is {}", names->size(),
                *count)
        .fix("leave one of the two out");
  }
  const RunConfig config(settings);
  check_milestones(config.schedule, config.place("schedule.milestones"),
                   config.place("schedule.learning_rates"));
  for (const ParameterGroup& own : config.optimizer.groups) {
    if (own.schedule)
      check_milestones(*own.schedule, config.place("optimizer.groups"), config.place("optimizer.groups"));
  }
}

Dataset data_for(Settings& settings) {
  std::string name = settings.find<std::string>("model.name").value_or("");
  if (name.empty() && settings.get("recipe") != "scratch") {
    const auto weights = settings.find<std::string>("model.weights").value_or(kDefaultWeights);
    name = hub_config_of(weights).value_or(HubConfig()).architecture;
  }
  const Model* model = find_named(models(), name);
  if (model == nullptr || settings.is_given("data.source") || settings.is_given("data.download_dir"))
    return open_data(settings);
  const Shape size = settings.find<Shape>("model.input_size").value_or(model->input);
  if (!settings.is_given("data.classes")) settings.fill_in("model.num_classes", model->classes);
  Dataset data = draw_shapes({size[0], size[1], model->input[2]});
  const auto classes =
      settings.find<int32_t>("model.num_classes").value_or(settings.get("data.classes").size());
  for (Split* split : {&data.train, &data.validation}) {
    for (int32_t& label : split->labels) label %= classes;
  }
  return data;
}

/// Restores the example list that the run in run_dir saved, even if some of its files are now missing.
void follow_example_list(const RunConfig& config, Dataset& data, const Ranks& ranks) {
  const RunFiles run{config.run_dir};
  if (ranks.leads() && (run.folder.empty() || !path_exists(run.examples()))) {
    throw error(config.place("data.skip_missing"), "needs a run that has listed its examples")
        .fix("name the run to go on with in run_dir, or leave this out");
  }
  const std::string list = ranks.from_leader(ranks.leads() ? read_file(run.examples()) : "");
  ExampleList(list, run.examples().string()).restore(data);
}

Resolved resolve_new_run(Settings settings, Dataset data, const Ranks& ranks) {
  begin_recipe(settings, data);
  RunConfig config = resolve_remaining(std::move(settings), data, ranks);
  return {std::move(config), std::move(data)};
}

}  // namespace

Resolved resolve_training(Settings settings, const Dataset* arrays, const Ranks& ranks,
                          const Estimator& estimate) {
  // With run_dir given, its config may supply data.source, so it is read first. Without, the folder is found
  // by a hash that needs the data.
  const auto named = settings.find<std::string>("run_dir");
  const bool lists_classes = settings.is_given("data.classes");
  bool resumes = inherit_settings(named.value_or(""), settings, ranks);
  check_settings(settings);
  Dataset data = open_data(settings, arrays, /*allows_other_classes=*/!lists_classes);
  const int threads = cpus_of(RunConfig(settings), ranks).threads;
  for (Split* split : data.splits()) read_digests(data, *split, threads);
  const bool needs_name = !named && ranks.leads();
  const Settings given = settings;
  std::string request = needs_name ? request_digest(given, data) : "";
  const std::string found = ranks.from_leader(needs_name ? folder_of_request(request) : "");
  resumes |= inherit_settings(found, settings, ranks);
  if (!resumes) {
    begin_recipe(settings, data);
    if (const auto weights = settings.find<std::string>("model.weights"); weights && ranks.leads()) {
      weights_file(*weights);  // Downloads them, which changes the digest of a request that names them.
      if (needs_name) request = request_digest(given, data);
    }
    if (!settings.get("time_limit").is_null()) settings = within_time_limit(given, data, ranks, estimate);
  }
  if (resumes && !lists_classes) forget_classes_if_changed(settings, data);
  const RunConfig config = resolve_remaining(std::move(settings), data, ranks);
  if (config.data.skip_missing) follow_example_list(config, data, ranks);
  Json marker = marker_for(config, data);
  if (needs_name) marker[kRequestDigest] = request;
  settings = config.settings;
  if (needs_name) settings.fill_in("run_dir", found.empty() ? default_folder(config, data, marker) : found);
  return {RunConfig(std::move(settings), config.image), std::move(data), std::move(marker)};
}

Resolved resolve_dry_run(Settings settings, const Dataset* arrays, const Ranks& ranks,
                         const Estimator& estimate) {
  check_settings(settings);
  Dataset data = open_data(settings, arrays);
  fingerprint(data);  // As in training, this loads the hashing library, which the memory plan counts.
  if (estimate && !settings.get("time_limit").is_null()) {
    RunConfig config = resolve_remaining(within_time_limit(settings, data, ranks, estimate), data, ranks);
    return {std::move(config), std::move(data)};
  }
  return resolve_new_run(std::move(settings), std::move(data), ranks);
}

Resolved resolve_benchmark(Settings settings, const Ranks& ranks) {
  check_settings(settings);
  if (settings.get("recipe") == "auto") settings.set("recipe", implied_recipe(settings));
  Dataset data = data_for(settings);
  return resolve_new_run(std::move(settings), std::move(data), ranks);
}

RunConfig resolve_model(Settings settings) {
  const RunConfig given(settings);
  const Model& model = model_of(given);
  const auto classes = settings.find<std::vector<std::string>>("data.classes");
  settings.fill_in("model.num_classes", classes ? std::ssize(*classes) : model.classes);
  const Shape size = settings.find<Shape>("model.input_size").value_or(model.input);
  return RunConfig(std::move(settings), {size[0], size[1], model.input[2]});
}

}  // namespace gradus
