#include "passes/placement.h"

#include <algorithm>
#include <map>

#include "ops/all_reduce.h"
#include "ops/primitives.h"

namespace gradus {
namespace {

/// The turn in which a section runs, and its device.
using Slot = std::pair<int, int>;

/// Any section can have its own.
bool is_everywhere(const Node& node) { return node.op == &kPlaceholder || node.op == &kConstant; }

bool is_late(const Node& node) { return node.op == &kAllReduce && node.attribute.get<Exchange>().overlaps; }

class Cutter {
 public:
  Cutter(const Program& program, const Sites& sites, int first) : whole_(program), first_(first) {
    // The late all-reduces share a turn, so that ranks send the same buckets whatever else they exchange.
    schedule(sites, schedule(sites, 0));
    for (int id = 0; id < std::ssize(slots_); ++id) {
      if (program.nodes[id].op->kind != OpKind::leaf) compute(id, slots_[id]);
    }
    for (const int output : program.outputs) send(output);

    std::map<int, int> last_turns;
    for (const auto& [turn, device] : slots_) last_turns[device] = std::max(last_turns[device], turn);
    for (const auto& [variable, value] : program.stores) {
      const int device = sites.of_variable(variable);
      last_turns[device] = std::max(last_turns[device], arrival(value, device));
    }
    for (const auto& [variable, value] : program.stores) {
      const int device = sites.of_variable(variable);
      const Slot slot{last_turns[device], device};
      drafts_[slot].section.program.stores.push_back({variable, reach(value, slot)});
    }
  }

  std::vector<Section> sections() && {
    std::vector<Section> all;
    for (auto& [slot, draft] : drafts_) {
      draft.section.device = slot.second;
      all.push_back(std::move(draft.section));
    }
    return all;
  }

 private:
  struct Draft {
    Section section;
    std::map<int, int> known;  // From a node of the whole program to the section's.
  };

  /// The first turn in which a device can have the node's value.
  int arrival(int id, int device) const {
    if (is_everywhere(whole_.nodes[id])) return 0;
    return slots_[id].first + (slots_[id].second == device ? 0 : 1);
  }

  /// Gives each node its first possible turn, and returns the last of a late all-reduce.
  int schedule(const Sites& sites, int late_turn) {
    slots_.clear();
    for (const Node& node : whole_.nodes) {
      const int device = sites.of_node(node);
      int turn = is_late(node) ? late_turn : 0;
      for (const int input : node.inputs) turn = std::max(turn, arrival(input, device));
      if (is_late(node)) late_turn = turn;
      slots_.emplace_back(turn, device);
    }
    return late_turn;
  }

  int compute(int id, const Slot& slot) {
    Node node = whole_.nodes[id];
    for (int& input : node.inputs) input = reach(input, slot);
    return add(id, std::move(node), slot);
  }

  int add(int id, Node node, const Slot& slot) {
    Program& program = drafts_[slot].section.program;
    if (node.op == &kPlaceholder) program.feeds.push_back(node.attribute.get<int>());
    return drafts_[slot].known[id] = append(program.nodes, std::move(node));
  }

  /// The section's node with that value.
  int reach(int id, const Slot& slot) {
    const std::map<int, int>& known = drafts_[slot].known;
    if (const auto found = known.find(id); found != known.end()) return found->second;
    const Node& node = whole_.nodes[id];
    const bool is_here = slots_[id].second == slot.second;
    if (is_everywhere(node) || (is_here && node.op->kind == OpKind::leaf)) return add(id, node, slot);
    is_here ? keep(id) : send(id);
    return add(id,
               {.op = is_here ? &kVariable : &kPlaceholder,
                .type = node.type,
                .attribute = Attribute::of(passing_number(first_, id))},
               slot);
  }

  void keep(int id) {
    std::vector<Program::Store>& stores = drafts_[slots_[id]].section.program.stores;
    const int number = passing_number(first_, id);
    if (std::ranges::count(stores, number, &Program::Store::variable) == 0)
      stores.push_back({number, reach(id, slots_[id])});
  }

  void send(int id) {
    Section& section = drafts_[slots_[id]].section;
    const int number = passing_number(first_, id);
    if (std::ranges::count(section.outputs, number) > 0) return;
    section.program.outputs.push_back(reach(id, slots_[id]));
    section.outputs.push_back(number);
  }

  const Program& whole_;
  int first_;
  std::vector<Slot> slots_;
  std::map<Slot, Draft> drafts_;
};

}  // namespace

std::vector<Section> cut_by_device(const Program& program, const Sites& sites, int first) {
  return Cutter(program, sites, first).sections();
}

}  // namespace gradus
