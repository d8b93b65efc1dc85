#include "train/run/summary.h"

#include "base/messages.h"
#include "base/text.h"
#include "data/labels.h"
#include "models/models.h"
#include "settings/unread.h"
#include "train/setup/lineage.h"

namespace gradus {
namespace {

Json normalization(const Json& transforms) {
  Json steps = Json::array();
  for (const Json& step : transforms) {
    if (step.contains("normalize")) steps.push_back({step["normalize"]["mean"], step["normalize"]["std"]});
  }
  return steps;
}

std::string threads_line(const CpuBudget& cpus, const Ranks& ranks) {
  const std::string threads = counted(cpus.threads, "thread");
  if (ranks.is_alone()) return fmt::format("1 process, {} ({})", threads, cpus.reason);
  return fmt::format("{} processes on {}, each with {} ({})", ranks.size(), counted(ranks.hosts(), "host"),
                     threads, cpus.reason);
}

std::string recipe_line(const RunConfig& config) {
  if (config.is_probe()) return "probe, a linear classifier on the features of a frozen network";
  return config.recipe == "finetune" ? "finetune, which trains a pretrained network" : "scratch";
}

std::string peak_in_words(int64_t peak, const MemoryBudget& budget) {
  return fmt::format("{} at the peak, of the {} that {} allows", in_mebibytes(peak),
                     in_mebibytes(budget.bytes), budget.reason);
}

std::string sharding_line(const Experiment& experiment) {
  const std::string line = fmt::format(
      "up to {} a process", counted(experiment.sharding.max_examples(experiment.timeline), "example"));
  const int64_t team = experiment.sharding.largest_team();
  return team == 1 ? line : fmt::format("{}; up to {} exchange the statistics of a norm group", line, team);
}

std::vector<std::string> rank_notes(const Experiment& experiment) {
  const Ranks& ranks = experiment.ranks;
  std::vector<std::string> notes;
  const int64_t even = ceil_div(experiment.timeline.max_examples(), ranks.size());
  if (4 * experiment.sharding.max_examples(experiment.timeline) > 5 * even + 4) {
    notes.emplace_back(
        "the norm groups of a step do not divide evenly among the processes, so some of these wait; see "
        "model.norm_group");
  }
  if (ranks.unused_cpus() > 0) {
    notes.push_back(
        fmt::format("the launcher leaves {} of this host unused; give mpirun --bind-to none, or srun "
                    "--cpus-per-task",
                    counted(ranks.unused_cpus(), "CPU")));
  }
  return notes;
}

std::string memory_line(const Experiment& experiment) {
  const auto& [step_plan, peak, decoding, working] = experiment.memory;
  std::string line = peak_in_words(peak, memory_budget_of(experiment.config, experiment.ranks));
  if (experiment.device.open.xla.client) line = "XLA takes what a step needs";
  if (step_plan.micro_batch < experiment.sharding.max_examples(experiment.timeline))
    line += "; in micro-batches of " + counted(step_plan.micro_batch, "example");
  return step_plan.working_limit > 0 ? line + "; some activations are computed twice" : line;
}

/// Every rate that the run will use.
std::string rates_in_words(const Experiment& experiment) {
  const RunConfig& config = experiment.config;
  const auto& name = config.schedule.name;
  const auto times = [&](double factor) {
    const auto scaled = [&](double rate) { return fmt::format("{:.6g}", rate * factor); };
    std::string text = scaled(config.optimizer.learning_rate);
    const std::vector<double>& later = config.schedule.learning_rates;
    for (size_t i = 0; name == "multi_step" && i < later.size(); ++i) text += " then " + scaled(later[i]);
    const auto last = config.schedule.final_learning_rate;
    if (last > 0 && (name == "warmup_cosine" || name == "polynomial")) text += " to " + scaled(last);
    const auto least = config.schedule.min_learning_rate;
    return least > 0 ? text + " but at least " + scaled(least) : text;
  };
  std::string words = "rate " + times(1);
  if (const auto factor = config.optimizer.classifier_factor; factor != 1)
    words += fmt::format(" (the classifier's: {})", times(factor));
  if (experiment.search)
    words += fmt::format(" (the architecture's: {})", config.search.optimizer.learning_rate);
  return words;
}

/// The classes that train but have nothing to validate on.
std::vector<std::string> unvalidated_classes(const Dataset& data) {
  const std::vector<int64_t> trained = label_counts(data.train, std::ssize(data.classes));
  const std::vector<int64_t> validated = label_counts(data.validation, std::ssize(data.classes));
  std::vector<std::string> names;
  for (size_t label = 0; label < data.classes.size(); ++label) {
    if (trained[label] > 0 && validated[label] == 0) names.push_back(data.classes[label]);
  }
  return names;
}

/// With the images of each, for training and validation together.
std::string classes_line(const Dataset& data) {
  constexpr size_t kShown = 20;
  std::vector<int64_t> counts(data.classes.size());
  for (const Split* split : data.splits())
    std::ranges::transform(counts, label_counts(*split, std::ssize(counts)), counts.begin(), std::plus());
  std::vector<std::string> parts;
  for (size_t label = 0; label < std::min(kShown, counts.size()); ++label)
    parts.push_back(fmt::format("{:.60} ({})", data.classes[label], with_commas(counts[label])));
  if (counts.size() <= kShown) return join(parts);
  const auto [fewest, most] = std::ranges::minmax(std::span(counts).subspan(kShown));
  return fmt::format("{}, and {} more with {} to {} each", join(parts),
                     with_commas(std::ssize(counts) - int64_t{kShown}), with_commas(fewest),
                     with_commas(most));
}

std::string phases_line(const Experiment& experiment) {
  std::vector<std::string> phases;
  for (int64_t i = 0; i < std::ssize(experiment.config.resizing.scales); ++i) {
    const Shape& image = experiment.phases[i].image;
    phases.push_back(
        fmt::format("{} at {} x {}", counted(experiment.timeline.passes_of(i), "epoch"), image[0], image[1]));
  }
  return join(phases, ", then ");
}

std::string search_line(const Experiment& experiment, const Search& search) {
  const Pass& pass = experiment.timeline.pass(std::ssize(experiment.phases) - 1);
  return fmt::format("{}, trained on {} ({} added to each epoch), after {} of warm-up",
                     counted(std::ssize(search.space.masks), "mask"), counted(pass.examples(), "image"),
                     counted(pass.steps(), "step"), counted(experiment.config.search.warmup_epochs, "epoch"));
}

std::string cost_line(const Search& search) {
  return fmt::format(
      "from {} to {}, with a weight of {:.3g}{}", search.in_words(search.cost(search.space.narrowest())),
      search.in_words(search.cost(search.space.widest())), search.weight,
      search.target ? " that is steered to a result of " + search.in_words(*search.target) : "");
}

/// The lines that all recipes share.
struct Summary {
  void add(std::string_view label, const std::string& value) {
    lines.push_back(fmt::format("{:<11} {}", fmt::format("{}:", label), printable(value)));
  }

  void add_opening(int64_t parameters, int64_t frozen, const std::string& device) {
    add("run folder", config.run_dir);
    add("recipe", recipe_line(config));
    add("model", fmt::format("{}, {}{}", config.model.name, counted(parameters, "parameter"),
                             config.model.weights ? ", from " + *config.model.weights : ""));
    if (frozen > 0) add("frozen", counted(frozen, "parameter"));
    add("data", fmt::format("{}, {} training and {} validation images, {} x {} x {}, {} classes", data.name,
                            with_commas(data.train.size()), with_commas(data.validation.size()),
                            config.image[0], config.image[1], config.image[2], data.classes.size()));
    add("classes", classes_line(data));
    if (config.is_multi_label()) add("task", "multi_label, so an image may have several of them, or none");
    if (const std::vector<double>& range = config.data.pixel_range; !range.empty())
      add("pixels", fmt::format("in pictures of more than 8 bits, {:.7g} is black and {:.7g} is white",
                                range[0], range[1]));
    add("device", device);
    if (!config.time_limit) return;
    add("time limit", fmt::format("{}, for {}pictures of {} x {}", *config.time_limit,
                                  config.is_probe() ? "" : counted(config.num_epochs, "epoch") + " on ",
                                  config.image[0], config.image[1]));
  }

  void add_validation_notes() {
    if (const std::vector<std::string> names = unvalidated_classes(data);
        data.validation.size() > 0 && !names.empty())
      add("note",
          fmt::format(
              "there are no validation images of {}, so the metrics leave those classes out; add some",
              some_of(names)));
    if (const std::optional<std::string> note = Lineage(config, data).flattery(data.validation))
      add("note", *note);
  }

  void add_notes(const std::vector<std::string>& notes) {
    for (const std::string& note : notes) add("note", note);
  }

  const RunConfig& config;
  const Dataset& data;
  std::vector<std::string> lines;
};

/// What differs from the run as its checkpoint left it.
std::vector<std::string> resume_notes(const Experiment& experiment, const ModelFile& checkpoint) {
  const RunConfig before(checkpoint.settings());
  const Timeline& timeline = experiment.timeline;
  const int64_t step = experiment.progress.step;
  std::vector<std::string> notes;
  for (const SettingKind kind : {SettingKind::length, SettingKind::operational}) {
    for (const std::string& setting : differences_between(before.settings, experiment.config.settings, kind))
      notes.push_back("changed since the checkpoint: " + setting);
  }
  const Timeline earlier(before, experiment.phases, experiment.learner.programs().has_batch_norm);
  const bool has_end = before.schedule.name != "constant" && before.schedule.name != "plateau";
  const Position next = timeline.at(step);
  const int64_t weight_step =
      experiment.phase_at(next).trains_model() ? step : timeline.first_step(next.epoch + 1);
  if (has_end && earlier.steps() != timeline.steps() && weight_step < timeline.steps()) {
    notes.push_back(
        fmt::format("the {} schedule now ends at step {}, not {}, and goes on at a rate of {:.4g}",
                    before.schedule.name, with_commas(timeline.steps()), with_commas(earlier.steps()),
                    timeline.at(weight_step, experiment.progress.plateau.cuts).learning_rate));
  }
  if (const int processes = checkpoint.progress().processes; processes != experiment.ranks.size()) {
    notes.push_back(fmt::format(
        "the number of processes was {} and is now {}, so the run equals an unbroken one only up to rounding",
        processes, experiment.ranks.size()));
    return notes;
  }
  if (const int threads = checkpoint.progress().threads; threads != experiment.cpus.threads) {
    notes.push_back(
        fmt::format("the run had {} and now has {}, so it equals an unbroken one only up to rounding",
                    counted(threads, "thread"), experiment.cpus.threads));
  }
  if (const StepPlan step_plan = checkpoint.progress().step_plan;
      step_plan.micro_batch > 0 && step_plan != experiment.memory.step_plan)
    notes.emplace_back("the memory plan has changed, so the run equals an unbroken one only up to rounding");
  return notes;
}

}  // namespace

std::vector<std::string> summary_of(const Experiment& experiment, const ModelFile* checkpoint,
                                    const std::vector<std::string>& notes) {
  const RunConfig& config = experiment.config;
  const Dataset& data = experiment.data;
  const Timeline& timeline = experiment.timeline;
  const Programs& programs = experiment.learner.programs();
  const auto batch = config.batch_size;
  const auto accumulation = config.gradient_accumulation_steps;
  const auto group = config.model.norm_group;

  Summary summary{config, data};
  const auto add = [&](std::string_view label, const std::string& value) { summary.add(label, value); };
  summary.add_opening(programs.parameters, programs.frozen_parameters,
                      fmt::format("{}, {}, {}", experiment.device.description, config.precision,
                                  threads_line(experiment.cpus, experiment.ranks)));
  add("batch", fmt::format("{} per step x {} = {} per update", counted(batch, "example"),
                           counted(accumulation, "step"), with_commas(batch * accumulation)));
  if (!experiment.ranks.is_alone()) add("shards", sharding_line(experiment));
  if (programs.has_batch_norm) {
    add("batch norm",
        fmt::format(
            "statistics are taken over {}{}", counted(group, "example"),
            group == batch * accumulation ? "" : fmt::format(", not the update's {}", batch * accumulation)));
  }
  if (config.model.freeze_statistics) add("batch norm", "statistics stay as they are");
  const bool nesterov = config.optimizer.name == "sgd" && config.optimizer.nesterov;
  add("optimizer",
      fmt::format("{}{}, {}, {}", config.optimizer.name, nesterov ? " with Nesterov momentum" : "",
                  rates_in_words(experiment), config.schedule.name));
  for (const auto& [parameters, optimizer, schedule] : config.optimizer.groups) {
    add("group", fmt::format("{}: {}, rate {:.6g}, {}", join(parameters), optimizer.name,
                             optimizer.learning_rate, schedule.value_or(config.schedule).name));
  }
  add("length", fmt::format("{} an epoch, {} in all", counted(timeline.pass().steps(), "step"),
                            with_commas(timeline.steps())));
  if (experiment.search) {
    add("search", search_line(experiment, *experiment.search));
    add("cost", cost_line(*experiment.search));
    if (timeline.passes_of(std::ssize(experiment.phases) - 1) == 0)
      add("note",
          "the run ends before the architecture's first pass, so nothing is searched; see "
          "search.warmup_epochs");
  }
  if (!config.resizing.scales.empty()) add("resizing", phases_line(experiment));
  if (const auto decay = config.ema.decay)
    add("average", fmt::format("EMA of the weights, with a decay of {}", *decay));
  add("memory", memory_line(experiment));
  if (checkpoint) {
    add("resumed",
        fmt::format("at step {}, from {}", with_commas(checkpoint->step()), checkpoint->path().string()));
    for (const std::string& note : resume_notes(experiment, *checkpoint)) add("note", note);
    if (checkpoint->step() == timeline.steps())
      add("note", "all steps are done; raise num_epochs or num_train_steps to go on");
  }

  if (timeline.pass().drops_lone_example())
    add("note", "each epoch leaves out its last example, which would be a batch-norm group by itself");
  if (!timeline.at(timeline.steps() - 1).ends_update)
    add("note", "the run ends inside an update, whose steps change no weight");
  if (data.validation.size() == 0) add("note", "there are no validation images, so nothing is evaluated");
  summary.add_validation_notes();
  if (data.validation.size() == 0 || config.steps_per_eval == 0) {
    if (config.early_stopping.patience)
      add("note", "early_stopping.patience has no effect without evaluation");
    if (config.schedule.name == "plateau")
      add("note", "the plateau schedule has no effect without evaluation");
  }
  if (config.finds_rate()) add("note", "the rate rises from 1e-06 to 10; nothing is evaluated or exported");
  summary.add_notes(unread_settings(config.settings));
  const auto warmup = config.schedule.warmup_epochs * static_cast<double>(timeline.pass().steps());
  if (warmup > static_cast<double>(timeline.steps()) && config.schedule.name == "warmup_cosine")
    add("note", "the run ends before its warm-up does");
  if (normalization(config.data.train_transforms) != normalization(config.data.val_transforms))
    add("note", "training and validation images are normalized differently");
  if (const int64_t together = timeline.at(0).steps; together > 1)
    add("note", fmt::format("the {} steps of a norm group run, log and stop together", together));
  for (const std::vector<std::string>& more :
       {rank_notes(experiment), experiment.pretrained.notes, data.notes, notes})
    summary.add_notes(more);
  return summary.lines;
}

std::vector<std::string> summary_of(const Probe& probe, const std::vector<std::string>& notes) {
  const RunConfig& config = probe.config;
  const int64_t parameters = parameter_count(probe.network.scope);
  const Device device = device_of(config, probe.ranks);
  for (const Warning& warning : device.warnings) print_warning(warning);
  Summary summary{config, probe.data};
  summary.add_opening(
      parameters, parameters - element_count(probe.head.weight.shape()) - probe.head.bias.dim(0),
      fmt::format("{}, {}, {}", device.description, config.precision, threads_line(probe.cpus, probe.ranks)));
  summary.add("memory", device.open.xla.client ? "XLA takes what a batch needs"
                                               : peak_in_words(probe.network.memory().peak_bytes,
                                                               memory_budget_of(config, probe.ranks)));
  if (probe.data.validation.size() == 0)
    summary.add("note",
                "there is no validation split, so all images train, and the score is cross-validated");
  if (const auto seen = std::ranges::count(Lineage(config, probe.data).find_seen(probe.data.train), true);
      seen > 0)
    summary.add(
        "note",
        fmt::format(
            "the weights were trained on {} of the images, which cross-validation therefore leaves out",
            with_commas(seen)));
  summary.add_validation_notes();
  for (const std::vector<std::string>& more :
       {unread_settings(config.settings), probe.pretrained.notes, probe.data.notes, notes})
    summary.add_notes(more);
  return summary.lines;
}

}  // namespace gradus
