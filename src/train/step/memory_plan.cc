#include "train/step/memory_plan.h"

#include <algorithm>
#include <set>

#include "base/host.h"
#include "base/shape.h"
#include "base/text.h"
#include "data/loader.h"
#include "graph/op_def.h"
#include "net/mpi/buckets.h"
#include "runtime/backend.h"
#include "train/setup/device.h"
#include "train/step/sharing.h"

namespace gradus {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

/// What the process holds besides its tensors. It is made before the first program is compiled.
class Overhead {
 public:
  Overhead(const DecodingPlan& decoding, const Ranks& ranks)
      : usual_(round_up(anonymous_bytes(), kMebibyte) + kCode + (ranks.is_alone() ? 0 : kMpi)),
        heap_(kHeap + decoding.threads * kHeapOfThread + decoding.bytes()) {}

  /// Usually an allowance, so that two runs come to the same plan. But what is there counts where it is more:
  /// oneDNN keeps the code of each kernel that it has compiled, and a host such as Python has its own.
  int64_t bytes() const {
    return std::max(usual_, round_up(resident_bytes(), kMebibyte) + kUnreadCode) + heap_;
  }

 private:
  static constexpr int64_t kCode = 25 * kMebibyte;
  static constexpr int64_t kUnreadCode = kMebibyte;  // The part that is first used after planning.
  static constexpr int64_t kMpi = 12 * kMebibyte;    // Its code, and the memory that ranks on a host share.
  // Small buffers, and gaps that depend on which thread gets which job.
  static constexpr int64_t kHeap = 2 * kMebibyte;
  static constexpr int64_t kHeapOfThread = kMebibyte / 4;

  int64_t usual_, heap_;
};

/// A bucket that is under way has its terms, its sums, and a copy inside MPI.
int64_t bucket_bytes(const Programs& programs, const Ranks& ranks) {
  const int64_t floats = std::min(programs.parameters, Buckets::kMostUnderWay * Buckets::kFloats);
  return ranks.is_alone() ? 0 : 3 * floats * kElementBytes;
}

/// What compiled programs take, as measured: in themselves, and for each thread's copy of the stages of each
/// training program. One that computes tensors again has more steps, and more stages.
int64_t compiler_bytes(int64_t nodes, int64_t copies, bool recomputes) {
  return nodes * (recomputes ? 1200 + 160 * copies : 1000 + 104 * copies);
}

int64_t node_count(const Graph& graph) { return std::ssize(GraphData::of(graph).nodes); }

/// The sizes of the batches that all these counts of examples are cut into.
std::set<int64_t, std::greater<>> batch_sizes(const Shape& counts, int64_t most) {
  std::set<int64_t, std::greater<>> sizes;
  for (const int64_t count : counts) sizes.insert({std::min(count, most), count % most});
  sizes.erase(0);
  return sizes;
}

/// The variables, the gaps that the heap leaves between them, and the two copies that loading or saving makes
/// of one.
int64_t variable_bytes(const std::vector<Variable>& variables) {
  int64_t total = 0;
  int64_t largest = 0;
  for (const Variable variable : variables) {
    total += byte_count(variable.type());
    largest = std::max(largest, byte_count(variable.type()));
  }
  return total + total / 16 + 2 * largest;
}

int64_t batch_bytes(Value images, int64_t classes, int64_t examples) {
  return byte_count({f32, bind_batch(images.shape(), examples)}) + byte_count({f32, {examples, classes}});
}

int64_t working_bytes(const Backend& backend, const Values& outputs, const Effect& effect, int64_t examples) {
  const GraphData& graph = GraphData::of(outputs[0]);
  Program request;
  for (int id = 0; id < std::ssize(graph.nodes); ++id) {
    if (graph.nodes[id].op == &kPlaceholder) request.feeds.push_back(id);
  }
  for (const Value output : outputs) request.outputs.push_back(GraphData::id(output));
  for (const auto& [variable, value] : effect.assignments)
    request.stores.push_back({GraphData::id(variable), GraphData::id(value)});
  return backend.working_bytes(extract(graph, std::move(request), examples));
}

Error refusal(const RunConfig& config, const Ranks& ranks, int64_t needed, std::string_view advice,
              std::string_view bound = "") {
  const MemoryBudget budget = memory_of(config, ranks);
  return error(config.place("memory_limit"), "{}{} bytes ({}) are needed, and {} allows {} ({})", bound,
               with_commas(needed), in_mebibytes(round_up(needed, kMebibyte)), budget.reason,
               with_commas(budget.bytes), in_mebibytes(budget.bytes))
      .fix(fmt::format("allow more memory, use fewer threads, or {}", advice));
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
        sharing_(config, programs.has_batch_norm, ranks.size()),
        examples_(sharing_.most_examples(timeline)),
        decoding_({&training, &validation}, resources.pool->size(), memory_of(config, ranks).bytes),
        overhead_(decoding_, ranks),
        evaluated_(evaluated_examples(config, validation.size())),
        measured_(programs.result.measured.empty() || !ranks.leads()
                      ? 0
                      : std::min(programs.result.group, training.size())) {}

  MemoryPlan fastest(const MemoryCut& earlier) const {
    const int64_t whole_limit = memory_of(config_, ranks_).bytes;
    const int64_t limit = whole_limit - decoding_.margin();
    const int64_t group = programs_.has_batch_norm ? std::min(examples_, programs_.norm_group) : 1;
    if (earlier.slice > 0 &&
        (earlier.slice == examples_ || (earlier.slice < examples_ && earlier.slice % group == 0))) {
      // The open checkpoint adds a little to what the process holds now, and is closed before the first step.
      constexpr int64_t kOpenCheckpoint = 4 * kMebibyte;
      const int64_t peak = with(earlier).peak_bytes;
      if (peak <= whole_limit + kOpenCheckpoint) return {earlier, std::min(peak, whole_limit), decoding_};
    }

    // Finding out what a large graph needs would itself pass the limit.
    constexpr int64_t kSmallCompilation = 32 * kMebibyte;
    if (const int64_t compiling = compiler_bytes(node_count(programs_.graph), 1, true);
        compiling > kSmallCompilation && overhead_.bytes() + compiling > limit) {
      throw refusal(config_, ranks_, fixed_bytes(group, true), "choose a smaller model", "over ");
    }
    int64_t least = INT64_MAX;
    for (int64_t groups = ceil_div(examples_, group);; groups = ceil_div(groups, 2)) {
      const MemoryPlan plan = with({std::min(examples_, groups * group)});
      if (plan.peak_bytes <= limit) return plan;
      least = std::min(least, plan.peak_bytes);
      if (groups == 1) break;
    }
    const auto room = [&] { return std::max<int64_t>(1, limit - fixed_bytes(group, true)); };
    for (int64_t working = INT64_MAX; room() < working;) {  // Compiling can itself take some of the room.
      working = room();
      const MemoryPlan plan = with({group, working});
      if (plan.peak_bytes <= limit) return plan;
      least = std::min(least, plan.peak_bytes);
      if (plan.peak_bytes > fixed_bytes(group, true) + working) break;  // The step cannot get that small.
    }
    throw refusal(config_, ranks_, least + decoding_.margin(),
                  group > 1 ? "lower model.norm_group or model.input_size"
                            : "choose a smaller model or model.input_size");
  }

  /// All but what the programs work in.
  int64_t fixed_bytes(int64_t slice, bool recomputes) const {
    std::vector<Variable> variables = programs_.weights;
    variables.insert(variables.end(), programs_.state.begin(), programs_.state.end());
    std::ranges::copy(programs_.result.measured_variables(), std::back_inserter(variables));
    if (is_in_pieces(slice) || !programs_.kept_gradients.empty())
      variables.insert(variables.end(), programs_.pending.begin(), programs_.pending.end());
    const int64_t copies = resources_.pool->size() * std::ssize(step_sizes(0, slice));
    const int64_t measuring = programs_.result.measuring_nodes;
    return overhead_.bytes() + bucket_bytes(programs_, ranks_) +
           compiler_bytes(node_count(programs_.graph) - measuring, copies, recomputes) +
           compiler_bytes(measuring, resources_.pool->size(), false) + variable_bytes(variables) +
           batch_bytes(programs_.images, config_.model.num_classes, std::max(slice, measured_)) +
           resized_bytes(slice);
  }

  /// A shorter batch can need more than a full one, where its size does not divide into stages.
  MemoryPlan with(const MemoryCut& cut) const {
    const std::shared_ptr<Backend> backend = open_backend(config_, within(resources_, cut));
    int64_t working = 0;
    for (int64_t phase = 0; phase < programs_.phases(); ++phase) {
      const Programs& own = programs_.in_phase(phase);
      const Effect& effect = is_in_pieces(cut.slice) ? own.accumulate : own.whole.effect;
      for (const int64_t size : step_sizes(phase, cut.slice))
        working =
            std::max(working, working_bytes(*backend, {own.training.loss, own.training.top5}, effect, size));
    }
    // The leader goes through all of them once more, for the report.
    const Shape evaluated{part_of(evaluated_, ranks_.rank(), ranks_.size()).count,
                          ranks_.leads() ? evaluated_ : 0};
    for (const int64_t size : batch_sizes(evaluated, std::min(cut.slice, config_.batch_size)))
      working = std::max(
          working, working_bytes(*backend, {programs_.evaluation.loss, programs_.evaluation.top5}, {}, size));
    if (measured_ > 0)
      working =
          std::max(working, working_bytes(*backend, programs_.result.meter.batch_values(), {}, measured_));
    return {cut, std::max(fixed_bytes(cut.slice, cut.working_limit > 0) + working, own_peak_bytes()),
            decoding_};
  }

 private:
  bool is_in_pieces(int64_t slice) const { return programs_.accumulates || slice < examples_; }

  std::set<int64_t, std::greater<>> step_sizes(int64_t phase, int64_t slice) const {
    const Pass& pass = timeline_.pass(phase);
    const auto own = [&](int64_t step) {
      return std::max<int64_t>(1, sharing_.share(pass.at(step), ranks_.rank()).count);
    };
    return batch_sizes({own(0), own(pass.steps() - 1)}, slice);
  }

  /// The largest second batch that progressive resizing holds.
  int64_t resized_bytes(int64_t slice) const {
    int64_t most = 0;
    for (int64_t phase = 0; phase < programs_.phases(); ++phase) {
      const Value images = programs_.in_phase(phase).images;
      if (!images.is(programs_.images)) most = std::max(most, batch_bytes(images, 0, slice));
    }
    return most;
  }

  const RunConfig& config_;
  const Programs& programs_;
  const Timeline& timeline_;
  const BackendResources& resources_;
  const Ranks& ranks_;
  Sharing sharing_;
  int64_t examples_;  // The most that any rank has in a step.
  DecodingPlan decoding_;
  Overhead overhead_;
  int64_t evaluated_;
  int64_t measured_;  // The examples of a batch on which statistics are measured, or 0.
};

}  // namespace

BackendResources within(BackendResources resources, const MemoryCut& cut) {
  if (cut.working_limit > 0) resources.working_limit = cut.working_limit;
  return resources;
}

MemoryBudget memory_of(const RunConfig& config, const Ranks& ranks) {
  const std::optional<std::string>& given = config.memory_limit;
  return given ? MemoryBudget{parse_bytes(*given).value_or(0), "memory_limit"} : ranks.memory();
}

std::shared_ptr<DecodeBudget> first_decode_budget(const RunConfig& config) {
  return std::make_shared<DecodeBudget>(memory_of(config, {}).bytes / 2);
}

DecodingPlan::DecodingPlan(std::initializer_list<const Loader*> loaders, int thread_count, int64_t limit)
    : threads(thread_count) {
  for (const Loader* loader : loaders)  // A still larger picture must make do with what the plan leaves.
    largest =
        std::max(largest, sample_decoding_bytes(loader->split(), loader->options().transforms, limit / 4));
  allowance = threads * largest <= limit / 2 ? largest : 0;
}

void DecodingPlan::grant(DecodeBudget& budget, int64_t spare) const {
  budget.divide(threads, allowance, std::max<int64_t>(spare, 0) + bytes() - threads * allowance);
}

MemoryPlan plan_memory(const RunConfig& config, const Loader& training, const Loader& validation,
                       const Programs& programs, const Timeline& timeline, const BackendResources& resources,
                       const Ranks& ranks, const MemoryCut& earlier) {
  const Planner planner(config, training, validation, programs, timeline, resources, ranks);
  const MemoryPlan own = planner.fastest(earlier);
  const int64_t limit = ranks.least(own.cut.working_limit > 0 ? own.cut.working_limit : INT64_MAX);
  const MemoryCut common{ranks.least(own.cut.slice), limit == INT64_MAX ? 0 : limit};
  return common == own.cut ? own : planner.with(common);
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

int64_t examples_that_fit(const RunConfig& config, const Loader& loader, Value images, Value logits,
                          const std::vector<Variable>& weights, const BackendResources& resources,
                          bool may_cut, const Ranks& ranks) {
  const std::shared_ptr<Backend> backend = open_backend(config, resources);
  const int threads = resources.pool->size();
  const Split& split = loader.split();
  const int64_t limit = memory_of(config, ranks).bytes;
  const DecodingPlan decoding({&loader}, threads, limit);
  const Overhead overhead(decoding, ranks);
  const int64_t fixed = compiler_bytes(node_count(images.graph()), threads, false) + variable_bytes(weights);
  const auto own = [&](int64_t all) { return part_of(all, ranks.rank(), ranks.size()).count; };
  const Shape counts{own(split.size()), own(evaluated_examples(config, split.size()))};
  for (int64_t examples = may_cut ? config.batch_size : config.model.norm_group;;
       examples = ceil_div(examples, 2)) {
    int64_t working = 0;
    for (const int64_t size : batch_sizes(counts, examples))
      working = std::max(working, working_bytes(*backend, {logits}, {}, size));
    const int64_t peak = overhead.bytes() + fixed +
                         batch_bytes(images, loader.options().classes, std::min(examples, split.size())) +
                         working;
    if (peak + decoding.margin() <= limit) {
      if (split.budget) decoding.grant(*split.budget, limit - peak);
      return examples;
    }
    if (examples == 1 || !may_cut)
      throw refusal(config, ranks, peak + decoding.margin(),
                    may_cut ? "choose a smaller model" : "lower model.norm_group");
  }
}

}  // namespace gradus
