#include "passes/rematerialize.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "base/shape.h"
#include "graph/op_def.h"
#include "passes/work.h"

namespace gradus {
namespace {

constexpr double kMaxWork = 4;
/// A tensor below this part of the budget is never dropped, nor counted once its own steps are done with it.
constexpr int64_t kNegligible = 256;

/// Plays the steps through. All ids are those of the given program, but for the values of `copy_`.
class Player {
 public:
  Player(const Schedule& given, int64_t budget)
      : old_(given.program),
        steps_(given.steps),
        budget_(budget),
        tensors_(old_.nodes.size()),
        copy_(old_.nodes.size(), -1) {
    for (int time = 0; time < std::ssize(steps_); ++time) {
      Work& work = work_.emplace_back(cost_of(steps_[time]));
      for (const int id : steps_[time].inputs)
        tensors_[work.inputs.emplace_back(storage_of(old_, id))].reads.push_back(time);
      for (const int id : steps_[time].outputs) {
        Use& use = tensors_[id];
        use.writer = time;
        use.bytes = byte_count(old_.nodes[id].type);
        use.stays = kNegligible * use.bytes < budget_ || old_.nodes[id].op->kind == OpKind::collective;
      }
      allowance_ += kMaxWork * work.cost;
    }
    for (const int id : old_.results())
      tensors_[storage_of(old_, id)].reads.push_back(static_cast<int>(steps_.size()));
  }

  std::optional<Schedule> play() {
    for (; now_ < std::ssize(steps_) && allowance_ > 0; ++now_) {
      run(now_);
      std::erase_if(held_, [&](int id) { return next_read(id, now_ + 1) < 0 && release(id); });
    }
    if (allowance_ <= 0) return std::nullopt;
    Program& program = new_.program;
    program = {std::move(program.nodes), old_.feeds, old_.outputs, old_.stores};
    for (int& output : program.outputs) output = copy_of(output);
    for (Program::Store& store : program.stores) store.value = copy_of(store.value);
    return std::move(new_);
  }

 private:
  struct Use {
    int writer = -1;
    std::vector<int> reads;  // In order. A result is read after the last step.
    int pins = 0;            // The steps under way that need it.
    int64_t bytes = 0;
    bool stays = false;  // Whether it is never dropped.
    bool is_held = false;
    int64_t last_visit = 0;  // By cost_to_remake.
  };

  struct Work {
    double cost = 0;
    std::vector<int> inputs;  // The tensors that store them.
  };

  bool is_at_hand(int id) const {
    return tensors_[id].writer < 0 || tensors_[id].is_held || tensors_[id].stays;
  }

  /// For a tensor that leaves `held_`.
  bool release(int id) {
    tensors_[id].is_held = false;
    held_bytes_ -= tensors_[id].bytes;
    return true;
  }

  int next_read(int id, int from) const {
    const auto next = std::ranges::lower_bound(tensors_[id].reads, from);
    return next == tensors_[id].reads.end() ? -1 : *next;
  }
  /// In bytes moved, of which a CPU manages about one for every two products.
  double cost_of(const Step& step) const {
    return static_cast<double>(bytes_moved(old_, step)) + static_cast<double>(product_count(old_, step)) / 2;
  }

  /// What it would take to make a tensor again at that time. It stops counting once that is above `enough`.
  double cost_to_remake(int id, int time, double enough) {
    if (std::exchange(tensors_[id].last_visit, visit_) == visit_) return 0;
    const Work& work = work_[tensors_[id].writer];
    double cost = work.cost;
    for (const int input : work.inputs) {
      if (cost > enough) break;
      if (!is_at_hand(input) || (tensors_[input].is_held && next_read(input, time) < 0))
        cost += cost_to_remake(input, time, enough - cost);
    }
    return cost;
  }

  /// Evicts greedily, by the least cost to recompute over bytes x idle time.
  void make_room(int64_t needed) {
    while (held_bytes_ + needed > budget_) {
      int best = -1;
      double least = std::numeric_limits<double>::infinity();
      for (const int id : held_) {
        const Use& use = tensors_[id];
        const bool is_result = !use.reads.empty() && use.reads.back() == std::ssize(steps_);
        if (use.pins > 0 || is_result || use.stays) continue;
        const int next = next_read(id, now_);
        const auto gain = static_cast<double>(use.bytes * (next - now_ + 1));
        ++visit_;
        const double price = next < 0 ? 0 : cost_to_remake(id, next, least * gain + 1) / gain;
        if (price < least) std::tie(best, least) = std::pair(id, price);
      }
      if (best < 0) return;
      held_.erase(best);
      release(best);
    }
  }

  void run(int time) {
    const Step& step = steps_[time];
    const std::vector<int>& inputs = work_[time].inputs;
    allowance_ -= work_[time].cost;
    for (const int id : inputs) ++tensors_[id].pins;
    for (const int id : inputs) {
      if (!is_at_hand(id) && allowance_ > 0) run(tensors_[id].writer);
    }
    if (allowance_ <= 0) return;
    int64_t written = 0;
    for (const int id : step.outputs) written += tensors_[id].bytes;
    make_room(written);
    for (const int id : inputs) --tensors_[id].pins;
    for (const int id : step.outputs) {
      tensors_[id].is_held = true;
      if (held_.insert(id).second) held_bytes_ += tensors_[id].bytes;
    }
    emit(step);
  }

  /// The latest copy of a stored tensor, of a view of one, or of a leaf.
  int copy_of(int id) {
    Node node = old_.nodes[id];
    if (node.op->kind == OpKind::view) {
      node.inputs = {copy_of(node.inputs[0])};
      return append(new_.program.nodes, std::move(node));
    }
    if (copy_[id] < 0) copy_[id] = append(new_.program.nodes, std::move(node));
    return copy_[id];
  }

  int copy_inside(int id, std::map<int, int>& copies) {
    if (const auto known = copies.find(id); known != copies.end()) return known->second;
    Node node = old_.nodes[id];
    for (int& input : node.inputs) input = copy_inside(input, copies);
    return copies[id] = append(new_.program.nodes, std::move(node));
  }

  void emit(Step step) {
    std::map<int, int> copies;
    for (int& id : step.inputs) {
      if (!copies.contains(id)) copies[id] = copy_of(id);
      id = copies[id];
    }
    for (int& id : step.outputs) {
      copy_[id] = copy_inside(id, copies);
      id = copy_[id];
    }
    new_.steps.push_back(std::move(step));
  }

  const Program& old_;
  const std::vector<Step>& steps_;
  int64_t budget_;
  std::vector<Use> tensors_;
  std::vector<int> copy_;
  std::vector<Work> work_;  // Of each step.
  std::set<int> held_;
  int64_t held_bytes_ = 0;
  int64_t visit_ = 0;
  int now_ = 0;
  double allowance_ = 0;
  Schedule new_;
};

}  // namespace

std::optional<Schedule> rematerialize(const Schedule& given, int64_t budget) {
  return Player(given, budget).play();
}

}  // namespace gradus
