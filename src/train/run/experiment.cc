#include "train/run/experiment.h"

#include <algorithm>

#include "base/messages.h"
#include "base/text.h"
#include "optim/effects.h"
#include "runtime/backend.h"
#include "train/run/checkpoint.h"
#include "train/setup/patch_whitening.h"
#include "train/step/objective.h"
#include "train/step/phases.h"

namespace gradus {
namespace {

Loader::Options caching(PictureCache& cache, Loader::Options options) {
  options.cache = &cache;
  return options;
}

/// Before its first update, the average is the weights.
void start_moving_average(const Programs& programs, Session& session) {
  const auto average_of = [&](const std::string& name) {
    return programs.graph.find_variable(std::string(kMovingAveragePrefix) + name);
  };
  const std::optional<Variable> updates = average_of(optim::kAveragedUpdates);
  if (!updates || session.read(*updates) != Tensor(0)) return;
  for (const Variable weight : programs.weights) {
    if (const std::optional<Variable> average = average_of(weight.name()))
      session.write(*average, session.read(weight));
  }
}

/// From a fixed sample of the training images, without their augmentation.
void fit_patch_whitening(Experiment& run) {
  const std::optional<Variable> filters = ScopeTree::of(run.programs.model).patch_whitening;
  if (!filters || run.config.model.weights) return;
  Loader loader(run.data.train, run.data.image,
                {.transforms = parse_transforms(without_randomness(run.config.data.train_transforms),
                                                "data.train_transforms"),
                 .shuffle = true,
                 .on_bad_file = [](int64_t, const Error&) {}},
                *run.resources.pool);
  run.learner.session().write(*filters, patch_whitening_filters(loader, filters->dim(0)));
}

/// A run keeps its step plan, unless it is given another limit, device or ranks.
Progress starting_point(const RunConfig& config, const ModelFile* checkpoint, const Ranks& ranks) {
  Progress progress = checkpoint ? checkpoint->progress() : Progress();
  if (checkpoint) {
    const RunConfig earlier(checkpoint->settings());
    if (earlier.memory_limit != config.memory_limit || earlier.device != config.device ||
        progress.processes != ranks.size())
      progress.step_plan = {};
    if (earlier.checkpoint.best_by != config.checkpoint.best_by)
      progress.best = progress.last_gain = progress.latest.step == progress.step ? progress.latest : Score();
  }
  return Progress::from_text(ranks.from_leader(progress.to_text())).value_or(Progress());
}

}  // namespace

Experiment::Experiment(RunConfig resolved, Dataset source, Ranks processes, ModelFile* checkpoint,
                       bool loads_weights)
    : ranks(std::move(processes)),
      config(std::move(resolved)),
      progress(starting_point(config, checkpoint, ranks)),
      data(std::move(source)),
      device(device_of(config, ranks)),
      cpus(cpus_of(config, ranks, progress)),
      resources(resources_of(cpus.threads, ranks)),
      bad_files(config, data, ranks),
      train_loader(data.train, data.image,
                   caching(pictures, bad_files.watching(learning_batches(config, data, ranks))),
                   *resources.pool),
      validation_loader(data.validation, data.image,
                        caching(pictures, bad_files.watching(validation_batches(config))), *resources.pool),
      search(Search::of(config, train_loader.image(), resources, ranks)),
      phases(plan_phases(config, data, train_loader.image(), graph, search)),
      programs(config, graph, train_loader.image(), phases, static_cast<bool>(data.train.read), ranks),
      timeline(config, phases, programs.has_batch_norm),
      sharding(config, programs.has_batch_norm, ranks.size()),
      memory(plan_memory(config, train_loader, validation_loader, programs, timeline, resources, ranks,
                         progress.step_plan)),
      learner(programs, phases, open_backend(config, with_arena_limit(resources, memory.step_plan)),
              programs.accumulates || memory.step_plan.micro_batch < sharding.max_examples(timeline)) {
  for (const Phase& phase : phases) {
    if (phase.split == &data.train) continue;
    other_loaders.try_emplace(phase.split, *phase.split, data.image,
                              caching(pictures, bad_files.watching(learning_batches(config, data, ranks))),
                              *resources.pool);
  }
  pictures.allow(plan_picture_cache(memory_budget_of(config, ranks), data, timeline, memory));
  progress.step_plan = memory.step_plan;
  progress.threads = cpus.threads;
  progress.processes = ranks.size();
  for (const Warning& warning : device.warnings) print_warning(warning);
  if (progress.step > 0)
    progress.awaits_evaluation &= position().ends_pass || progress.step == timeline.steps();
  if (checkpoint) {
    restore_variables(*checkpoint, *this);
  } else if (ranks.leads() && loads_weights) {
    pretrained = load_pretrained(config, programs.model, programs.weights, learner.session());
    fit_patch_whitening(*this);
  }
  begin();
}

void Experiment::begin() {
  if (data.train.budget)
    memory.decoding.grant(*data.train.budget, memory_budget_of(config, ranks).bytes - memory.peak_bytes);
  if (programs.result.is_average && ranks.leads()) start_moving_average(programs, learner.session());
  copy_from_leader();
  before_update = progress;
}

void Experiment::rethrow_together(const std::exception_ptr& own) const {
  if (ranks.is_alone() && own) std::rethrow_exception(own);
  if (!data.train.read || !ranks.any(own != nullptr)) return;
  std::string text;
  try {
    if (own) std::rethrow_exception(own);
  } catch (const std::exception& failure) {
    text = fmt::format("on rank {}, {}", ranks.rank(), failure.what());
  }
  const std::vector<std::string> texts = ranks.all()->gather(text);
  throw FilesUnavailable(*std::ranges::find_if_not(texts, &std::string::empty));
}

Loader& Experiment::loader_at(const Position& at) {
  const Split* split = phase_at(at).split;
  return split == &data.train ? train_loader : other_loaders.at(split);
}

void Experiment::copy_from_leader() {
  ranks.copy_from_leader(programs.weights, learner.session());
  ranks.copy_from_leader(programs.state, learner.session());
}

Position Experiment::begin_step(int64_t steps_done) {
  if (const Position at = timeline.at(steps_done); at.starts_phase && phase_at(at).resets_optimizer) {
    for (const Variable state : programs.training[at.phase].apply.optimizer_state)
      learner.session().initialize(state);
    progress.plateau = {};
    progress.last_gain = {};
  }
  return timeline.at(steps_done, progress.plateau.cuts);
}

Experiment::Started Experiment::start(const Position& at, const Load& load) {
  const Value images = programs.training[at.phase].images;
  const Position shard = sharding.shard(at, ranks.rank());
  if (shard.count == 0) {
    rethrow_together(nullptr);
    learner.start(Batch(1, {images.dim(1), images.dim(2), images.dim(3)}, config.target_width()), shard);
    return {at, 1};
  }
  Started step{at};
  for (int64_t offset = 0; offset < shard.count;) {
    const Position micro_batch = shard.micro_batch(offset, memory.step_plan.micro_batch);
    const Batch* batch = nullptr;
    const std::exception_ptr failure = attempt([&] { batch = &load(micro_batch); });
    // Ranks meet once a step, before the micro-batch that could change the weights.
    if (failure || offset + micro_batch.count == shard.count) rethrow_together(failure);
    try {
      learner.start(resizer.resize(*batch, images.dim(1), images.dim(2)), micro_batch);
      offset += micro_batch.count;
      ++step.batches;
    } catch (const DeviceMemoryError& lack) {
      if (halve_micro_batch(micro_batch.count)) continue;
      const std::string text = fmt::format(
          "step {}: {}\n  fix: free some of it or raise gpu.memory_fraction, and run the same "
          "command again; or start a run with a lower {} or model.input_size",
          at.step + 1, lack.what(), programs.has_batch_norm ? "model.norm_group" : "batch_size");
      if (ranks.is_alone() && (offset == 0 || at.starts_update)) throw DeviceMemoryError(text);
      throw std::runtime_error(text);
    }
  }
  progress.step_plan = memory.step_plan;
  return step;
}

bool Experiment::halve_micro_batch(int64_t examples) {
  const int64_t group = programs.has_batch_norm ? programs.norm_group : 1;
  if (examples <= group || !ranks.is_alone()) return false;  // Other ranks may be inside the step.
  memory.step_plan.micro_batch = ceil_div(ceil_div(examples, group), 2) * group;
  learner.start_accumulating();
  print_warning(fmt::format("the device has too little memory for {}, so it gets {} at a time",
                            counted(examples, "example"), memory.step_plan.micro_batch),
                "for speed, free some of its memory, or raise gpu.memory_fraction");
  return true;
}

StepResult Experiment::finish(const Started& step) {
  StepResult result = learner.finish(step.batches);
  result.tally = ranks.sum(result.tally);
  if (result.tally.examples < step.at.count) bad_files.collect();
  return result;
}

std::optional<LinearHead> linear_head_of(const Experiment& run) {
  const Value images = run.programs.images;
  return LinearHead::of(logits_of(run.config, Scope(images.graph()), images));
}

}  // namespace gradus
