#include "passes/stages.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/shape.h"
#include "ops/primitives.h"
#include "passes/simplify.h"

namespace gradus {
namespace {

/// What one tensor of a slice should take at most.
constexpr int64_t kSliceBytes = 512 << 10;
/// A convolution prepares its weights anew for each slice, which so many pixels make up for.
constexpr int64_t kFewestPixels = 768;
/// How far a slice may outgrow the cache to have those pixels.
constexpr int64_t kSlack = 4;

/// How some steps can be cut along the first axis.
struct Cut {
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

  Cut cut{over[0]};
  bool sound = true;
  const auto note = [&](int id, bool is_cut) {
    const Shape& shape = program.shape(id);
    sound &= cut.is_cut.emplace(id, is_cut).first->second == is_cut && (!is_cut || shape[0] == cut.examples);
    if (!is_cut) return;
    cut.most = std::min(cut.most, kSliceBytes * cut.examples / byte_count(program.nodes[id].type));
    if (first.op->kind == OpKind::contraction)
      cut.least =
          std::max(cut.least, ceil_div(kFewestPixels * cut.examples * shape.back(), element_count(shape)));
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
  Gatherer(const Program& program, const std::vector<Step>& steps, int threads)
      : program_(program), threads_(threads), last_read_(program.nodes.size(), -1) {
    for (int time = 0; time < std::ssize(steps); ++time) {
      for (const int input : steps[time].inputs) last_read_[storage_of(program, input)] = time;
    }
    for (const int result : program.results()) last_read_[storage_of(program, result)] = INT32_MAX;
  }

  void add(const Step& step, const std::optional<Cut>& cut, int time) {
    const auto is_ours = [&](int input) { return written_.contains(storage_of(program_, input)); };
    if (cut ? !joins(step, *cut) : std::ranges::any_of(step.inputs, is_ours)) close(time);
    if (!cut) {  // It needs nothing from an open stage, and goes before it.
      done_.push_back(step);
      return;
    }
    open_.push_back(step);
    written_.insert(step.outputs.begin(), step.outputs.end());
    cut_.examples = cut->examples;
    cut_.is_cut.insert(cut->is_cut.begin(), cut->is_cut.end());
    cut_.least = std::max(cut_.least, cut->least);
    cut_.most = std::min(cut_.most, cut->most);
    cut_.large_steps += cut->large_steps;
  }

  std::vector<Step> finish(int time) {
    close(time);
    return std::move(done_);
  }

 private:
  bool joins(const Step& step, const Cut& cut) const {
    if (cut.examples != cut_.examples) return false;
    if (std::max(cut.least, cut_.least) > kSlack * std::min(cut.most, cut_.most)) return false;
    return std::ranges::all_of(step.inputs, [&](int id) {
      const int storage = storage_of(program_, id);
      if (written_.contains(storage)) return cut.is_cut.at(id) && cut_.is_cut.at(storage);
      return !cut_.is_cut.contains(id) || cut_.is_cut.at(id) == cut.is_cut.at(id);
    });
  }

  /// Ends the open stage before the step at this time.
  void close(int time) {
    const std::optional<int64_t> slice = slice_of(cut_, threads_);
    if (cut_.large_steps >= 2 && slice) {
      done_.push_back(staged(time, *slice));
    } else {
      done_.insert(done_.end(), open_.begin(), open_.end());
    }
    open_.clear();
    written_.clear();
    cut_ = {};
  }

  Step staged(int time, int64_t slice) const {
    std::set<int> inputs;
    Step whole;
    for (const Step& step : open_) {
      for (const int id : step.inputs) {
        if (!written_.contains(storage_of(program_, id))) inputs.insert(id);
      }
      std::ranges::copy_if(step.outputs, std::back_inserter(whole.outputs),
                           [&](int id) { return last_read_[id] >= time; });
    }
    whole.inputs.assign(inputs.begin(), inputs.end());
    Stage stage{program_of(program_, whole, cut_, slice), cut_.examples / slice};
    for (const std::vector<int>* ids : {&whole.inputs, &whole.outputs}) {
      for (const int id : *ids) stage.is_cut.push_back(cut_.is_cut.at(id));
    }
    whole.stage = std::make_shared<const Stage>(std::move(stage));
    return whole;
  }

  const Program& program_;
  int threads_;
  std::vector<int> last_read_;
  std::vector<Step> done_, open_;
  std::set<int> written_;
  Cut cut_;
};

}  // namespace

std::vector<Step> gather_stages(const Program& program, const std::vector<Step>& steps, int threads) {
  Gatherer gatherer(program, steps, threads);
  for (int time = 0; time < std::ssize(steps); ++time)
    gatherer.add(steps[time], cut_of(program, steps[time]), time);
  return gatherer.finish(static_cast<int>(steps.size()));
}

}  // namespace gradus
