#include "passes/rematerialize.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/shape.h"
#include "graph/op_def.h"
#include "passes/work.h"

namespace gradus {
namespace {

constexpr double kMostWork = 4;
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
      for (const int id : steps_[time].inputs) tensors_[storage_of(old_, id)].reads.push_back(time);
      for (const int id : steps_[time].outputs) tensors_[id].writer = time;
      allowance_ += kMostWork * cost_of(steps_[time]);
    }
    for (const int id : old_.results())
      tensors_[storage_of(old_, id)].reads.push_back(static_cast<int>(steps_.size()));
  }

  std::optional<Schedule> play() {
    for (; now_ < std::ssize(steps_) && allowance_ > 0; ++now_) {
      run(steps_[now_]);
      std::erase_if(held_, [&](int id) { return next_read(id, now_ + 1) < 0; });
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
  };

  int64_t bytes(int id) const { return byte_count(old_.nodes[id].type); }
  bool is_never_dropped(int id) const {
    return kNegligible * bytes(id) < budget_ || old_.nodes[id].op->kind == OpKind::collective;
  }
  bool is_at_hand(int id) const {
    return tensors_[id].writer < 0 || held_.contains(id) || is_never_dropped(id);
  }
  int next_read(int id, int from) const {
    const auto next = std::ranges::lower_bound(tensors_[id].reads, from);
    return next == tensors_[id].reads.end() ? -1 : *next;
  }
  /// In bytes moved, of which a CPU manages about one for every two products.
  double cost_of(const Step& step) const {
    return static_cast<double>(bytes_moved(old_, step)) + static_cast<double>(product_count(old_, step)) / 2;
  }

  /// What it would take to make a tensor again at that time.
  double cost_to_remake(int id, int time, std::set<int>& counted) const {
    if (!counted.insert(id).second) return 0;
    const Step& step = steps_[tensors_[id].writer];
    double cost = cost_of(step);
    for (const int view : step.inputs) {
      const int input = storage_of(old_, view);
      if (!is_at_hand(input) || (held_.contains(input) && next_read(input, time) < 0))
        cost += cost_to_remake(input, time, counted);
    }
    return cost;
  }

  /// Drops what frees the most memory for the longest, at the least cost.
  void make_room(int64_t needed) {
    for (const int id : held_) needed += bytes(id);
    while (needed > budget_) {
      std::optional<std::pair<double, int>> best;
      for (const int id : held_) {
        const Use& use = tensors_[id];
        const bool is_result = !use.reads.empty() && use.reads.back() == std::ssize(steps_);
        if (use.pins > 0 || is_result || is_never_dropped(id)) continue;
        const int next = next_read(id, now_);
        std::set<int> counted;
        const double price =
            next < 0 ? 0
                     : cost_to_remake(id, next, counted) / static_cast<double>(bytes(id) * (next - now_ + 1));
        best = std::min(best.value_or(std::pair(price, id)), std::pair(price, id));
      }
      if (!best) return;
      held_.erase(best->second);
      needed -= bytes(best->second);
    }
  }

  void run(const Step& step) {
    allowance_ -= cost_of(step);

    std::vector<int> inputs;
    inputs.reserve(step.inputs.size());
    for (const int id : step.inputs) inputs.push_back(storage_of(old_, id));
    for (const int id : inputs) ++tensors_[id].pins;
    for (const int id : inputs) {
      if (!is_at_hand(id) && allowance_ > 0) run(steps_[tensors_[id].writer]);
    }
    if (allowance_ <= 0) return;
    int64_t written = 0;
    for (const int id : step.outputs) written += bytes(id);
    make_room(written);
    for (const int id : inputs) --tensors_[id].pins;
    held_.insert(step.outputs.begin(), step.outputs.end());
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
  std::set<int> held_;
  int now_ = 0;
  double allowance_ = 0;
  Schedule new_;
};

}  // namespace

std::optional<Schedule> rematerialize(const Schedule& given, int64_t budget) {
  return Player(given, budget).play();
}

}  // namespace gradus
