#include "train/run/experiment.h"

#include <algorithm>

#include "base/messages.h"
#include "base/text.h"
#include "optim/effects.h"
#include "runtime/backend.h"
#include "train/run/checkpoint.h"
#include "train/setup/pretrained.h"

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

/// A run keeps its way of cutting a step, unless it is given another limit, device or ranks.
Progress starting_point(const RunConfig& config, const ModelFile* checkpoint, const Ranks& ranks) {
  Progress progress = checkpoint ? checkpoint->progress() : Progress();
  if (checkpoint) {
    const RunConfig earlier(checkpoint->settings());
    if (earlier.memory_limit != config.memory_limit || earlier.device != config.device ||
        progress.processes != ranks.size())
      progress.cut = {};
    if (earlier.checkpoint.best_by != config.checkpoint.best_by)
      progress.best = progress.last_gain = progress.latest.step == progress.step ? progress.latest : Score();
  }
  return Progress::from_text(ranks.from_leader(progress.to_text())).value_or(Progress());
}

}  // namespace

Experiment::Experiment(RunConfig resolved, Dataset source, Ranks processes, ModelFile* checkpoint)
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
      architecture_loader(
          config.search.enabled
              ? std::make_unique<Loader>(
                    data.architecture, data.image,
                    caching(pictures, bad_files.watching(learning_batches(config, data, ranks))),
                    *resources.pool)
              : nullptr),
      search(Search::of(config, train_loader.image(), resources, ranks)),
      programs(config, train_loader.image(), static_cast<bool>(data.train.read), search ? &*search : nullptr,
               ranks),
      timeline(config, data, programs.has_batch_norm),
      sharing(config, programs.has_batch_norm, ranks.size()),
      memory(plan_memory(config, train_loader, validation_loader, programs, timeline, resources, ranks,
                         progress.cut)),
      learner(programs, open_backend(config, within(resources, memory.cut)),
              programs.accumulates || memory.cut.slice < sharing.most_examples(timeline)) {
  pictures.allow(plan_picture_cache(memory_of(config, ranks), data, timeline, memory));
  if (data.train.budget)
    memory.decoding.grant(*data.train.budget, memory_of(config, ranks).bytes - memory.peak_bytes);
  progress.cut = memory.cut;
  progress.threads = cpus.threads;
  progress.processes = ranks.size();
  for (const std::string& warning : device.warnings) print_warning(warning);
  if (progress.step > 0)
    progress.awaits_evaluation &= position().closes_pass || progress.step == timeline.steps();
  if (checkpoint) {
    restore_variables(*checkpoint, *this);
  } else if (ranks.leads()) {
    notes = load_pretrained(config, programs.weights, programs.head, learner.session());
  }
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
  throw Outage(*std::ranges::find_if_not(texts, &std::string::empty));
}

void Experiment::copy_from_leader() {
  ranks.copy_from_leader(programs.weights, learner.session());
  ranks.copy_from_leader(programs.state, learner.session());
}

Position Experiment::begin_step(int64_t steps_done) {
  if (timeline.at(steps_done).opens_phase && config.resizing.reset_optimizer) {
    for (const auto& [variable, next] : programs.apply.effect.assignments) {
      if (variable.name().starts_with("state.optimizer.")) learner.session().initialize(variable);
    }
    progress.plateau = {};
    progress.last_gain = {};
  }
  return timeline.at(steps_done, progress.plateau.cuts);
}

Experiment::Started Experiment::start(const Position& at, const Load& load) {
  const Value images = programs.in_phase(at.phase).images;
  const Position share = sharing.share(at, ranks.rank());
  if (share.count == 0) {
    rethrow_together(nullptr);
    learner.start(Batch(1, {images.dim(1), images.dim(2), images.dim(3)}, config.model.num_classes), share);
    return {at, 1};
  }
  Started step{at};
  for (int64_t offset = 0; offset < share.count;) {
    const Position slice = share.slice(offset, memory.cut.slice);
    const Batch* batch = nullptr;
    const std::exception_ptr failure = attempt([&] { batch = &load(slice); });
    // Ranks meet once a step, before the slice that could change the weights.
    if (failure || offset + slice.count == share.count) rethrow_together(failure);
    try {
      learner.start(resizer.resize(*batch, images.dim(1), images.dim(2)), slice);
      offset += slice.count;
      ++step.batches;
    } catch (const DeviceMemoryError& lack) {
      if (halve_slice(slice.count)) continue;
      const std::string text = fmt::format(
          "step {}: {}\n  fix: free some of it or raise gpu.memory_fraction, and run the same "
          "command again; or start a run with a lower {} or model.input_size",
          at.step + 1, lack.what(), programs.has_batch_norm ? "model.norm_group" : "batch_size");
      if (ranks.is_alone() && (offset == 0 || at.opens_update)) throw DeviceMemoryError(text);
      throw std::runtime_error(text);
    }
  }
  progress.cut = memory.cut;
  return step;
}

bool Experiment::halve_slice(int64_t examples) {
  const int64_t group = programs.has_batch_norm ? programs.norm_group : 1;
  if (examples <= group || !ranks.is_alone()) return false;  // Other ranks may be inside the step.
  memory.cut.slice = ceil_div(ceil_div(examples, group), 2) * group;
  learner.sum_in_pieces();
  print_warning(fmt::format("the device has too little memory for {}, so it gets {} at a time",
                            counted(examples, "example"), memory.cut.slice));
  return true;
}

StepResult Experiment::finish(const Started& step) {
  StepResult result = learner.finish(step.batches);
  result.tally = ranks.sum(result.tally);
  if (result.tally.examples < step.at.count) bad_files.collect();
  return result;
}

}  // namespace gradus
