#include "train/step/memory_plan.h"

#include <algorithm>
#include <bit>
#include <set>

#include "base/host.h"
#include "base/shape.h"
#include "base/text.h"
#include "data/loader.h"
#include "graph/op_def.h"
#include "net/mpi/buckets.h"
#include "runtime/backend.h"
#include "train/setup/device.h"
#include "train/step/sharding.h"

namespace gradus {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

/// A fixed margin for what the plan cannot count: code that runs for the first time after planning,
/// the threads' stacks, small buffers, and gaps in the heap.
int64_t reserve_bytes(int threads) { return 8 * kMebibyte + threads * kMebibyte / 4; }

/// What the process holds now, and the reserve. That includes the libraries' code, the kernels that oneDNN
/// has cached during planning, and the memory of a host such as Python.
int64_t process_bytes(const DecodingPlan& decoding) {
  return resident_bytes() + reserve_bytes(decoding.threads) + decoding.bytes();
}

/// Each all-reduce bucket in flight needs a send buffer, a receive buffer and MPI's own copy.
int64_t bucket_bytes(const Programs& programs, const Ranks& ranks) {
  const int64_t floats = std::min(programs.parameters, Buckets::kMaxUnderWay * Buckets::kFloats);
  return ranks.is_alone() ? 0 : 3 * floats * kElementBytes;
}

/// The distinct batch sizes that occur when each count is split into batches of at most `most`.
std::set<int64_t, std::greater<>> batch_sizes(const Shape& counts, int64_t most) {
  std::set<int64_t, std::greater<>> sizes;
  for (const int64_t count : counts) sizes.insert({std::min(count, most), count % most});
  sizes.erase(0);
  return sizes;
}

/// The variables, and the two copies that loading or saving makes
/// of one.
int64_t variable_bytes(const std::vector<Variable>& variables) {
  int64_t total = 0;
  int64_t largest = 0;
  for (const Variable variable : variables) {
    total += byte_count(variable.type());
    largest = std::max(largest, byte_count(variable.type()));
  }
  return total + 2 * largest;
}

int64_t batch_bytes(Value images, int64_t target_width, int64_t examples) {
  return byte_count({f32, bind_batch(images.shape(), examples)}) +
         byte_count({f32, {examples, target_width}});
}

/// Counts one more program into the footprint of all that a session will hold.
void add_program(Footprint& all, const Backend& backend, const Values& outputs, const Effect& effect,
                 int64_t examples) {
  const GraphData& graph = GraphData::of(outputs[0]);
  Program request;
  for (int id = 0; id < std::ssize(graph.nodes); ++id) {
    if (graph.nodes[id].op == &kPlaceholder) request.feeds.push_back(id);
  }
  for (const Value output : outputs) request.outputs.push_back(GraphData::id(output));
  for (const auto& [variable, value] : effect.assignments)
    request.stores.push_back({GraphData::id(variable), GraphData::id(value)});
  const Footprint own = backend.footprint(extract(graph, std::move(request), examples));
  all.compiled += own.compiled;
  all.working = std::max(all.working, own.working);
}

Error out_of_memory(const RunConfig& config, const Ranks& ranks, int64_t needed, std::string_view advice,
                    std::string_view bound = "") {
  needed += kMebibyte;  // What a process holds differs a little from one start to the next.
  const MemoryBudget budget = memory_budget_of(config, ranks);
  return error(config.place("memory_limit"), "{}{} bytes ({}) are needed, and {} allows {} ({})", bound,
               with_commas(needed), in_mebibytes(round_up(needed, kMebibyte)), budget.reason,
               with_commas(budget.bytes), in_mebibytes(budget.bytes))
      .fix(fmt::format("allow more memory, as with --memory_limit={}MiB; use fewer threads; or {}",
                       ceil_div(needed, kMebibyte), advice));
}

class Planner {
 public:
  Planner(const RunConfig& config, const Loader& training, const Loader& validation, const Programs& programs,
          const Timeline& timeline, const BackendResources& resources, const Ranks& ranks)
      : config_(config),
        programs_(programs),
        timeline_(timeline),
        resources_(resources),
        ranks_(ranks),
        sharding_(config, programs.has_batch_norm, ranks.size()),
        examples_(sharding_.max_examples(timeline)),
        decoding_({&training, &validation}, resources.pool->size(), memory_budget_of(config, ranks).bytes),
        evaluated_(evaluated_examples(config, validation.size())),
        measured_(programs.result.measured.empty() || !ranks.leads()
                      ? 0
                      : std::min(programs.result.group, training.size())) {}

  MemoryPlan fastest(const StepPlan& earlier) const {
    const int64_t whole_limit = memory_budget_of(config_, ranks_).bytes;
    const int64_t limit = whole_limit - decoding_.margin();
    const int64_t group = programs_.has_batch_norm ? std::min(examples_, programs_.norm_group) : 1;
    if (earlier.micro_batch > 0 && (earlier.micro_batch == examples_ ||
                                    (earlier.micro_batch < examples_ && earlier.micro_batch % group == 0))) {
      // The open checkpoint adds a little to what the process holds now, and is closed before the first step.
      const MemoryPlan plan = estimate(earlier);
      if (plan.peak_bytes <= whole_limit + reserve_bytes(0) / 2)
        return {earlier, std::min(plan.peak_bytes, whole_limit), decoding_};
    }
    refuse_if_compiling_cannot_fit(group, limit);
    MemoryPlan plan;
    int64_t least = INT64_MAX;
    for (int64_t groups = ceil_div(examples_, group);; groups = ceil_div(groups, 2)) {
      plan = estimate({std::min(examples_, groups * group)});
      if (plan.peak_bytes <= limit) return plan;
      least = std::min(least, plan.peak_bytes);
      if (groups == 1) break;
    }
    const auto room = [&] { return std::max<int64_t>(1, limit - (plan.peak_bytes - plan.working_bytes)); };
    for (int64_t working = INT64_MAX;
         room() < working;) {  // A program that recomputes takes some of the room.
      working = room();
      plan = estimate({group, working});
      if (plan.peak_bytes <= limit) return plan;
      least = std::min(least, plan.peak_bytes);
      if (plan.working_bytes > working) break;  // The step cannot get that small.
    }
    throw out_of_memory(config_, ranks_, least + decoding_.margin(),
                        group > 1 ? "lower model.norm_group or model.input_size"
                                  : "choose a smaller model or model.input_size");
  }

  /// Returns the peak memory of this step plan. It compiles every batch size, since a short last batch can
  /// need a larger arena than a full one.
  MemoryPlan estimate(const StepPlan& step_plan) const {
    const std::shared_ptr<Backend> backend = open_backend(config_, with_arena_limit(resources_, step_plan));
    Footprint all;
    for (int64_t phase = 0; phase < std::ssize(programs_.training); ++phase) {
      if (timeline_.passes_of(phase) == 0) continue;
      const Programs::Training& own = programs_.training[phase];
      const Effect& effect = accumulates(step_plan.micro_batch) ? own.accumulate : own.fused.effect;
      for (const int64_t size : step_sizes(phase, step_plan.micro_batch))
        add_program(all, *backend, {own.score.loss, own.score.top5}, effect, size);
      if (accumulates(step_plan.micro_batch))
        add_program(all, *backend, {own.apply.gradient_norm}, own.apply.effect, 1);
    }
    // Rank 0 also evaluates the whole validation set, for the report.
    const Shape evaluated{part_of(evaluated_, ranks_.rank(), ranks_.size()).count,
                          ranks_.leads() ? evaluated_ : 0};
    for (const int64_t size : batch_sizes(evaluated, std::min(step_plan.micro_batch, config_.batch_size)))
      add_program(all, *backend, {programs_.evaluation.loss, programs_.evaluation.top5}, {}, size);
    if (measured_ > 0) add_program(all, *backend, programs_.result.meter.batch_values(), {}, measured_);
    const int64_t peak =
        process_bytes(decoding_) + tensor_bytes(step_plan.micro_batch) + all.compiled + all.working;
    return {step_plan, std::max(peak, own_peak_bytes()), decoding_, all.working};
  }

 private:
  /// The variables, the batches and MPI's buffers.
  int64_t tensor_bytes(int64_t micro_batch) const {
    std::vector<Variable> variables = programs_.weights;
    std::ranges::copy(programs_.state, std::back_inserter(variables));
    std::ranges::copy(programs_.result.measured_variables(), std::back_inserter(variables));
    if (accumulates(micro_batch) || config_.tensorboard.histograms)
      std::ranges::copy(programs_.training[0].accumulators, std::back_inserter(variables));
    return bucket_bytes(programs_, ranks_) + variable_bytes(variables) +
           batch_bytes(programs_.images, config_.target_width(), std::max(micro_batch, measured_)) +
           resized_bytes(micro_batch);
  }

  /// Counting takes a compilation, which for a large graph would itself pass a low limit. The compiler holds
  /// several copies of the graph at once.
  void refuse_if_compiling_cannot_fit(int64_t group, int64_t limit) const {
    constexpr int64_t kCopies = 8;
    const auto compiling =
        static_cast<int64_t>(kCopies * sizeof(Node) * GraphData::of(programs_.graph).nodes.size());
    const int64_t least = process_bytes(decoding_) + compiling;
    if (least > limit && compiling > process_bytes(decoding_))
      throw out_of_memory(config_, ranks_, least + tensor_bytes(group), "choose a smaller model", "over ");
  }

  bool accumulates(int64_t micro_batch) const { return programs_.accumulates || micro_batch < examples_; }

  std::set<int64_t, std::greater<>> step_sizes(int64_t phase, int64_t micro_batch) const {
    const Pass& pass = timeline_.pass(phase);
    const auto own = [&](int64_t step) {
      return std::max<int64_t>(1, sharding_.shard(pass.at(step), ranks_.rank()).count);
    };
    return batch_sizes({own(0), own(pass.steps() - 1)}, micro_batch);
  }

  /// The size of the largest resized copy of a batch, which is held beside the original.
  int64_t resized_bytes(int64_t micro_batch) const {
    int64_t most = 0;
    for (int64_t phase = 0; phase < std::ssize(programs_.training); ++phase) {
      const Value images = programs_.training[phase].images;
      if (!images.is(programs_.images) && timeline_.passes_of(phase) > 0)
        most = std::max(most, batch_bytes(images, 0, micro_batch));
    }
    return most;
  }

  const RunConfig& config_;
  const Programs& programs_;
  const Timeline& timeline_;
  const BackendResources& resources_;
  const Ranks& ranks_;
  Sharding sharding_;
  int64_t examples_;  // The most that any rank has in a step.
  DecodingPlan decoding_;
  int64_t evaluated_;
  int64_t measured_;  // The examples of a batch on which statistics are measured, or 0.
};

}  // namespace

BackendResources with_arena_limit(BackendResources resources, const StepPlan& step_plan) {
  if (step_plan.working_limit > 0) resources.working_limit = step_plan.working_limit;
  return resources;
}

MemoryBudget memory_budget_of(const RunConfig& config, const Ranks& ranks) {
  const std::optional<std::string>& given = config.memory_limit;
  return given ? MemoryBudget{parse_bytes(*given).value_or(0), "memory_limit"} : ranks.memory();
}

std::shared_ptr<DecodeBudget> first_decode_budget(const RunConfig& config) {
  return std::make_shared<DecodeBudget>(memory_budget_of(config, {}).bytes / 2);
}

MemoryPlan plan_memory(const RunConfig& config, const Loader& training, const Loader& validation,
                       const Programs& programs, const Timeline& timeline, const BackendResources& resources,
                       const Ranks& ranks, const StepPlan& earlier) {
  const Planner planner(config, training, validation, programs, timeline, resources, ranks);
  const MemoryPlan own = planner.fastest(earlier);
  const int64_t limit =
      ranks.least(own.step_plan.working_limit > 0 ? own.step_plan.working_limit : INT64_MAX);
  const StepPlan common{ranks.least(own.step_plan.micro_batch), limit == INT64_MAX ? 0 : limit};
  return common == own.step_plan ? own : planner.estimate(common);
}

int64_t plan_picture_cache(const MemoryBudget& budget, const Dataset& data, const Timeline& timeline,
                           MemoryPlan& plan) {
  constexpr int64_t kMost = 1024 * kMebibyte;
  if (timeline.epochs() == 1) return 0;
  int64_t files = 0;
  for (const Split* split : {&data.train, &data.validation, &data.architecture}) {
    for (int64_t i = 0; split->identify && i < split->size(); ++i) files += split->identify(i).bytes;
  }
  const int64_t room = budget.bytes - plan.peak_bytes - plan.decoding.margin();
  const int64_t bytes = std::clamp<int64_t>(std::min(files, room / 2), 0, kMost);
  plan.peak_bytes += bytes;
  return bytes;
}

MemoryPlan plan_inference(const RunConfig& config, const Loader& loader, Value images, Value logits,
                          const std::vector<Variable>& weights, const BackendResources& resources,
                          bool may_split, const Ranks& ranks, int64_t other_bytes) {
  const std::shared_ptr<Backend> backend = open_backend(config, resources);
  const int threads = resources.pool->size();
  const Split& split = loader.split();
  const int64_t limit = memory_budget_of(config, ranks).bytes;
  const DecodingPlan decoding({&loader}, threads, limit);
  const auto own = [&](int64_t all) { return part_of(all, ranks.rank(), ranks.size()).count; };
  const Shape counts{own(split.size()), own(evaluated_examples(config, split.size()))};
  for (int64_t examples = may_split ? config.batch_size : config.model.norm_group;;
       examples = ceil_div(examples, 2)) {
    Footprint all;
    for (const int64_t size : batch_sizes(counts, examples)) add_program(all, *backend, {logits}, {}, size);
    const int64_t peak = process_bytes(decoding) + variable_bytes(weights) + other_bytes + all.compiled +
                         all.working +
                         batch_bytes(images, loader.options().target_width, std::min(examples, split.size()));
    if (peak + decoding.margin() <= limit) {
      if (split.budget) decoding.grant(*split.budget, limit - peak);
      return {{examples}, peak, decoding, all.working};
    }
    if (examples == 1 || !may_split)
      throw out_of_memory(config, ranks, peak + decoding.margin(),
                          may_split ? "choose a smaller model" : "lower model.norm_group");
  }
}

int64_t examples_a_thread(Value images) {
  constexpr int64_t kPixels = 1 << 18;
  return static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(kPixels / images.dim(1) / images.dim(2), 1, 32)));
}

bool has_room_to_freeze(const RunConfig& config, Value images, const std::vector<Variable>& weights,
                        int threads) {
  constexpr int64_t kImagesAnArena = 32;  // An activation has up to 11 times the image's numbers.
  const int64_t needed = 3 * variable_bytes(weights) +
                         threads * batch_bytes(images, 0, kImagesAnArena * examples_a_thread(images));
  return resident_bytes() + reserve_bytes(threads) + needed <= memory_budget_of(config, {}).bytes;
}

int64_t plan_frozen_batches(const RunConfig& config, Value images, int64_t arena_bytes, int threads,
                            DecodeBudget& budget) {
  const int64_t spare =
      memory_budget_of(config, {}).bytes - resident_bytes() - reserve_bytes(threads) - arena_bytes;
  const int64_t examples = 2 * examples_a_thread(images) * threads;
  budget.divide(threads, 0, std::max<int64_t>(0, spare - batch_bytes(images, 0, examples)));
  return examples;
}

}  // namespace gradus
