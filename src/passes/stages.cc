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

/// A convolution prepares its weights anew for each tile. To make up for that, a tile has so many pixels,
/// and is larger than the weights: more so where Winograd's method would transform them.
constexpr int64_t kFewestPixels = 768;
/// How far a tile may outgrow the cache to have those pixels.
constexpr int64_t kSlack = 4;

/// How some steps can be tiled along the first axis.
struct Tiling {
  void merge(const Tiling& other) {
    examples = other.examples;
    is_tiled.insert(other.is_tiled.begin(), other.is_tiled.end());
    least = std::max(least, other.least);
    most = std::min(most, other.most);
    large_steps += other.large_steps;
  }

  int64_t examples = 0;
  std::map<int, bool> is_tiled;  // For each node that they read or write.
  int64_t least = 1;             // The examples that a tile should have, at least and at most.
  int64_t most = INT32_MAX;
  int large_steps = 0;
};

std::optional<Tiling> tiling_of(const Program& program, const Step& step, int64_t tile_bytes) {
  const Node& first = program.nodes[step.outputs[0]];
  const Shape& over = step.is_loop || step.inputs.empty() ? step.shape : program.shape(step.inputs[0]);
  const Batching batching =
      over.empty() || first.op->batching == nullptr ? Batching{} : first.op->batching(first);
  if (over.empty() || over[0] == 1 || (!step.is_loop && batching.inputs == 0)) return std::nullopt;

  Tiling tiling{.examples = over[0]};
  bool sound = true;
  int64_t tiled_elements = 0;
  int64_t whole_elements = 0;
  int64_t pixels = INT64_MAX;
  const auto note = [&](int id, bool is_tiled) {
    const Shape& shape = program.shape(id);
    sound &= tiling.is_tiled.emplace(id, is_tiled).first->second == is_tiled &&
             (!is_tiled || shape[0] == tiling.examples);
    (is_tiled ? tiled_elements : whole_elements) += element_count(shape);
    if (!is_tiled) return;
    tiling.most = std::min(tiling.most, tile_bytes * tiling.examples / byte_count(program.nodes[id].type));
    pixels = std::min(pixels, element_count(shape) / shape.back());
  };
  const auto spans_examples = [&](int id) {
    return program.shape(id).size() == over.size() && program.shape(id)[0] == tiling.examples;
  };
  for (int i = 0; i < std::ssize(step.inputs); ++i) {
    const bool is_tiled = step.is_loop ? spans_examples(step.inputs[i]) : i < batching.inputs;
    note(step.inputs[i], is_tiled);
    sound &= !is_tiled || spans_examples(step.inputs[i]);
  }
  for (const int id : step.outputs) {
    note(id, step.is_loop ? spans_examples(id) : !batching.sums);
    sound &= tiling.is_tiled[id] || program.nodes[id].op != &kMax;
  }
  if (first.op->kind == OpKind::contraction && whole_elements > 0) {
    const Shape& filters = program.shape(batching.sums ? step.outputs[0] : step.inputs[1]);
    const bool has_taps = filters.size() == 4 && filters[0] > 1 && filters[2] > 1;
    tiling.least = std::max(ceil_div(kFewestPixels * tiling.examples, pixels),
                            ceil_div((has_taps ? 6 : 2) * whole_elements * tiling.examples, tiled_elements));
  }
  tiling.most = std::max<int64_t>(tiling.most, 1);
  tiling.large_steps = tiling.most < tiling.examples ? 1 : 0;
  return sound ? std::optional(tiling) : std::nullopt;
}

/// The size of a tile, or nothing if there would not be one for each thread. Of those that about fit the
/// cache, it leaves the smallest rest, and then is the largest.
std::optional<int64_t> tile_size(const Tiling& tiling, int threads) {
  std::optional<int64_t> best;
  int64_t least_rest = tiling.examples;
  const int64_t largest =
      std::min({std::max(tiling.most, tiling.least * 3 / 2), tiling.examples / threads, tiling.examples - 1});
  for (int64_t tile = std::max(tiling.least, ceil_div(tiling.most, 4)); tile <= largest; ++tile) {
    const int64_t rest = tiling.examples % (tile * threads);
    if (rest < least_rest || (rest == least_rest && tile <= tiling.most))
      std::tie(best, least_rest) = std::pair(tile, rest);
  }
  return best;
}

/// Copies what lies between a step's inputs and its outputs into a program for one tile.
Program program_of(const Program& program, const Step& step, const Tiling& tiling, int64_t tile) {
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
    if (!tiling.is_tiled.contains(id) || tiling.is_tiled.at(id)) node.type.shape[0] = tile;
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
  Gatherer(const Schedule& schedule, const StageLimits& limits)
      : program_(schedule.program), limits_(limits), last_read_(program_.nodes.size(), -1) {
    for (int time = 0; time < std::ssize(schedule.steps); ++time) {
      for (const int input : schedule.steps[time].inputs) last_read_[storage_of(program_, input)] = time;
    }
    for (const int result : program_.results()) last_read_[storage_of(program_, result)] = INT32_MAX;
  }

  void add(const Step& step, int time) {
    const std::optional<Tiling> tiling = tiling_of(program_, step, limits_.tile_bytes);
    const auto is_ours = [&](int input) { return written_.contains(storage_of(program_, input)); };
    if (tiling ? !joins(step, *tiling) : std::ranges::any_of(step.inputs, is_ours)) close();
    if (!tiling) {  // It needs nothing from an open stage, and goes before it.
      done_.push_back(step);
      return;
    }
    open_.push_back({step, *tiling, time});
    written_.insert(step.outputs.begin(), step.outputs.end());
    tiling_.merge(*tiling);
  }

  std::vector<Step> finish() {
    close();
    return std::move(done_);
  }

 private:
  struct Member {
    Step step;
    Tiling tiling;
    int time;
  };
  using Members = std::span<const Member>;

  bool joins(const Step& step, const Tiling& tiling) const {
    if (tiling.examples != tiling_.examples) return false;
    if (std::max(tiling.least, tiling_.least) > kSlack * std::min(tiling.most, tiling_.most)) return false;
    return std::ranges::all_of(step.inputs, [&](int id) {
      const int storage = storage_of(program_, id);
      if (written_.contains(storage)) return tiling.is_tiled.at(id) && tiling_.is_tiled.at(storage);
      return !tiling_.is_tiled.contains(id) || tiling_.is_tiled.at(id) == tiling.is_tiled.at(id);
    });
  }

  void close() {
    emit(open_);
    open_.clear();
    written_.clear();
    tiling_ = {};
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

  /// All of a stage's inputs and outputs exist at once. Where they are too large: the best place to split it.
  std::optional<size_t> split_point(Members members) const {
    const auto bytes = [&](Members some) { return bytes_moved(program_, outline(some)); };
    int64_t least = bytes(members);
    if (least <= limits_.max_bytes) return std::nullopt;
    std::optional<size_t> best;
    for (size_t at = 1; at < members.size(); ++at) {
      const int64_t larger = std::max(bytes(members.first(at)), bytes(members.subspan(at)));
      if (larger < least) std::tie(least, best) = std::pair(larger, at);
    }
    return best;
  }

  void emit(Members members) {
    Tiling tiling;
    for (const Member& member : members) tiling.merge(member.tiling);
    const std::optional<int64_t> tile = tile_size(tiling, limits_.threads);
    if (tiling.large_steps < 2 || !tile) {
      for (const Member& member : members) done_.push_back(member.step);
    } else if (const std::optional<size_t> at = split_point(members)) {
      emit(members.first(*at));
      emit(members.subspan(*at));
    } else {
      Step& whole = done_.emplace_back(outline(members));
      Stage stage{tiling.examples, *tile, tiling.examples / (*tile * limits_.threads) * limits_.threads};
      for (const int64_t examples : {*tile, stage.rest()}) {
        if (examples > 0) stage.schedules.push_back(fuse(program_of(program_, whole, tiling, examples)));
      }
      for (const std::vector<int>* ids : {&whole.inputs, &whole.outputs}) {
        for (const int id : *ids) stage.is_tiled.push_back(tiling.is_tiled.at(id));
      }
      whole.stage = std::make_shared<const Stage>(std::move(stage));
    }
  }

  const Program& program_;
  StageLimits limits_;
  std::vector<int> last_read_;
  std::vector<Step> done_;
  std::vector<Member> open_;
  std::set<int> written_;
  Tiling tiling_;
};

}  // namespace

Schedule gather_stages(Schedule schedule, const StageLimits& limits) {
  Gatherer gatherer(schedule, limits);
  for (int time = 0; time < std::ssize(schedule.steps); ++time) gatherer.add(schedule.steps[time], time);
  schedule.steps = gatherer.finish();
  return schedule;
}

}  // namespace gradus
