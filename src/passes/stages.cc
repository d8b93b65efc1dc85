#include "passes/stages.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/shape.h"
#include "ops/primitives.h"
#include "passes/simplify.h"
#include "passes/work.h"

namespace gradus {
namespace {

/// What one tensor of a slice should take at most.
constexpr int64_t kSliceBytes = 512 << 10;
/// A convolution prepares its weights anew for each slice. To make up for that, a slice has so many pixels,
/// and is larger than the weights.
constexpr int64_t kFewestPixels = 768;
/// How far a slice may outgrow the cache to have those pixels.
constexpr int64_t kSlack = 4;

/// How some steps can be cut along the first axis.
struct Cut {
  void merge(const Cut& other) {
    examples = other.examples;
    is_cut.insert(other.is_cut.begin(), other.is_cut.end());
    least = std::max(least, other.least);
    most = std::min(most, other.most);
    large_steps += other.large_steps;
  }

  int64_t examples = 0;
  std::map<int, bool> is_cut;  // For each node that they read or write.
  int64_t least = 1;           // The examples that a slice should have, at least and at most.
  int64_t most = INT32_MAX;
  int large_steps = 0;
};

std::optional<Cut> cut_of(const Program& program, const Step& step) {
  const Node& first = program.nodes[step.outputs[0]];
  const Shape& over = step.is_loop || step.inputs.empty() ? step.shape : program.shape(step.inputs[0]);
  const Batching batching =
      over.empty() || first.op->batching == nullptr ? Batching{} : first.op->batching(first);
  if (over.empty() || over[0] == 1 || (!step.is_loop && batching.inputs == 0)) return std::nullopt;

  Cut cut{.examples = over[0]};
  bool sound = true;
  int64_t cut_elements = 0;
  int64_t whole_elements = 0;
  int64_t pixels = INT64_MAX;
  const auto note = [&](int id, bool is_cut) {
    const Shape& shape = program.shape(id);
    sound &= cut.is_cut.emplace(id, is_cut).first->second == is_cut && (!is_cut || shape[0] == cut.examples);
    (is_cut ? cut_elements : whole_elements) += element_count(shape);
    if (!is_cut) return;
    cut.most = std::min(cut.most, kSliceBytes * cut.examples / byte_count(program.nodes[id].type));
    pixels = std::min(pixels, element_count(shape) / shape.back());
  };
  const auto spans_examples = [&](int id) {
    return program.shape(id).size() == over.size() && program.shape(id)[0] == cut.examples;
  };
  for (int i = 0; i < std::ssize(step.inputs); ++i)
    note(step.inputs[i], step.is_loop ? spans_examples(step.inputs[i]) : i < batching.inputs);
  for (const int id : step.outputs) {
    note(id, step.is_loop ? spans_examples(id) : !batching.sums);
    sound &= cut.is_cut[id] || program.nodes[id].op != &kMax;
  }
  if (first.op->kind == OpKind::contraction) {
    cut.least = std::max(ceil_div(kFewestPixels * cut.examples, pixels),
                         ceil_div(2 * whole_elements * cut.examples, cut_elements));
  }
  cut.most = std::max<int64_t>(cut.most, 1);
  cut.large_steps = cut.most < cut.examples ? 1 : 0;
  return sound ? std::optional(cut) : std::nullopt;
}

/// The size of a slice, or nothing if none would leave the threads idle for under a tenth of the time.
/// It divides the examples, so that one program serves all slices.
std::optional<int64_t> slice_of(const Cut& cut, int threads) {
  std::optional<int64_t> best;
  for (int64_t slice = cut.least; slice < cut.examples && (!best || slice <= cut.most); ++slice) {
    const int64_t slices = cut.examples / slice;
    if (cut.examples % slice == 0 && 10 * slices >= 9 * round_up(slices, threads)) best = slice;
  }
  return best && 4 * *best >= cut.most ? best : std::nullopt;
}

/// Copies what lies between a step's inputs and its outputs into a program for one slice.
Program program_of(const Program& program, const Step& step, const Cut& cut, int64_t slice) {
  std::set<int> needed(step.outputs.begin(), step.outputs.end());
  const auto position_of = [&](int id) { return std::ranges::find(step.inputs, id) - step.inputs.begin(); };
  const auto inputs_of = [&](int id) {
    if (position_of(id) < std::ssize(step.inputs)) return std::vector<int>();
    return storage_of(program, id) == id ? program.nodes[id].inputs : std::vector{storage_of(program, id)};
  };
  for (auto id = needed.rbegin(); id != needed.rend(); ++id) {
    for (const int input : inputs_of(*id)) needed.insert(input);
  }

  Program part;
  std::map<int, int> moved_to;
  for (const int id : needed) {
    Node node = program.nodes[id];
    node.inputs = inputs_of(id);
    for (int& input : node.inputs) input = moved_to.at(input);
    // What no step reads or writes lies inside a loop, and has its shape.
    if (!cut.is_cut.contains(id) || cut.is_cut.at(id)) node.type.shape[0] = slice;
    if (const auto feed = static_cast<int>(position_of(id)); feed < std::ssize(step.inputs))
      node = {.op = &kPlaceholder, .type = node.type, .attribute = Attribute::of(feed)};
    moved_to[id] = append(part.nodes, std::move(node));
  }
  for (int feed = 0; feed < std::ssize(step.inputs); ++feed) part.feeds.push_back(feed);
  for (int output = 0; output < std::ssize(step.outputs); ++output)
    part.stores.push_back({output, moved_to.at(step.outputs[output])});
  return simplify(part);
}

class Gatherer {
 public:
  Gatherer(const Schedule& schedule, int threads, int64_t most_bytes)
      : program_(schedule.program),
        threads_(threads),
        most_bytes_(most_bytes),
        last_read_(program_.nodes.size(), -1) {
    for (int time = 0; time < std::ssize(schedule.steps); ++time) {
      for (const int input : schedule.steps[time].inputs) last_read_[storage_of(program_, input)] = time;
    }
    for (const int result : program_.results()) last_read_[storage_of(program_, result)] = INT32_MAX;
  }

  void add(const Step& step, int time) {
    const std::optional<Cut> cut = cut_of(program_, step);
    const auto is_ours = [&](int input) { return written_.contains(storage_of(program_, input)); };
    if (cut ? !joins(step, *cut) : std::ranges::any_of(step.inputs, is_ours)) close();
    if (!cut) {  // It needs nothing from an open stage, and goes before it.
      done_.push_back(step);
      return;
    }
    open_.push_back({step, *cut, time});
    written_.insert(step.outputs.begin(), step.outputs.end());
    cut_.merge(*cut);
  }

  std::vector<Step> finish() {
    close();
    return std::move(done_);
  }

 private:
  struct Member {
    Step step;
    Cut cut;
    int time;
  };
  using Members = std::span<const Member>;

  bool joins(const Step& step, const Cut& cut) const {
    if (cut.examples != cut_.examples) return false;
    if (std::max(cut.least, cut_.least) > kSlack * std::min(cut.most, cut_.most)) return false;
    return std::ranges::all_of(step.inputs, [&](int id) {
      const int storage = storage_of(program_, id);
      if (written_.contains(storage)) return cut.is_cut.at(id) && cut_.is_cut.at(storage);
      return !cut_.is_cut.contains(id) || cut_.is_cut.at(id) == cut.is_cut.at(id);
    });
  }

  void close() {
    emit(open_);
    open_.clear();
    written_.clear();
    cut_ = {};
  }

  /// What the members read from other steps, and write for them.
  Step outline(Members members) const {
    std::set<int> inputs;
    std::set<int> written;
    Step whole;
    for (const Member& member : members) {
      for (const int id : member.step.inputs) {
        if (!written.contains(storage_of(program_, id))) inputs.insert(id);
      }
      for (const int id : member.step.outputs) {
        written.insert(id);
        if (last_read_[id] > members.back().time) whole.outputs.push_back(id);
      }
    }
    whole.inputs.assign(inputs.begin(), inputs.end());
    return whole;
  }

  /// All of a stage's inputs and outputs exist at once. Where they are too large: the best place to part it.
  std::optional<size_t> parting_of(Members members) const {
    const auto bytes = [&](Members some) { return bytes_moved(program_, outline(some)); };
    int64_t least = bytes(members);
    if (least <= most_bytes_) return std::nullopt;
    std::optional<size_t> best;
    for (size_t at = 1; at < members.size(); ++at) {
      const int64_t larger = std::max(bytes(members.first(at)), bytes(members.subspan(at)));
      if (larger < least) std::tie(least, best) = std::pair(larger, at);
    }
    return best;
  }

  void emit(Members members) {
    Cut cut;
    for (const Member& member : members) cut.merge(member.cut);
    const std::optional<int64_t> slice = slice_of(cut, threads_);
    if (cut.large_steps < 2 || !slice) {
      for (const Member& member : members) done_.push_back(member.step);
    } else if (const std::optional<size_t> at = parting_of(members)) {
      emit(members.first(*at));
      emit(members.subspan(*at));
    } else {
      Step& whole = done_.emplace_back(outline(members));
      Stage stage{fuse(program_of(program_, whole, cut, *slice)), cut.examples / *slice};
      for (const std::vector<int>* ids : {&whole.inputs, &whole.outputs}) {
        for (const int id : *ids) stage.is_cut.push_back(cut.is_cut.at(id));
      }
      whole.stage = std::make_shared<const Stage>(std::move(stage));
    }
  }

  const Program& program_;
  int threads_;
  int64_t most_bytes_;
  std::vector<int> last_read_;
  std::vector<Step> done_;
  std::vector<Member> open_;
  std::set<int> written_;
  Cut cut_;
};

}  // namespace

Schedule gather_stages(Schedule schedule, int threads, int64_t most_bytes) {
  Gatherer gatherer(schedule, threads, most_bytes);
  for (int time = 0; time < std::ssize(schedule.steps); ++time) gatherer.add(schedule.steps[time], time);
  schedule.steps = gatherer.finish();
  return schedule;
}

}  // namespace gradus
