#include "backends/cpu/memory_plan.h"

#include <algorithm>
#include <map>
#include <set>

#include "graph/op_def.h"
#include "passes/arena.h"

namespace gradus::cpu {
namespace {

using Space = Address::Space;

/// Until the blocks are packed, an address in the arena holds the number of its block.
class Planner {
 public:
  Planner(const Program& program, const std::vector<Step>& steps)
      : program_(program), last_read_(program.nodes.size(), -1) {
    plan_.nodes.resize(program.nodes.size());
    for (int time = 0; time < std::ssize(steps); ++time) {
      for (const int output : steps[time].outputs) last_read_[output] = time;  // Should nothing read it.
      for (const int input : steps[time].inputs) last_read_[storage(input)] = time;
    }
    for (const int result : program.results()) last_read_[storage(result)] = static_cast<int>(steps.size());
    for (int id = 0; id < std::ssize(program.nodes); ++id) place_leaf(id);
    for (const auto [variable, value] : program.stores) stored_in_.emplace(storage(value), variable);
  }

  void place_step(const Step& step, const Kernel& kernel, int time) {
    // An optimizer's step can have thousands of inputs and outputs.
    std::multimap<int, int> inputs_in;  // By the node that stores them.
    std::vector<int> dying;
    for (int input = 0; input < std::ssize(step.inputs); ++input) {
      const int id = storage(step.inputs[input]);
      inputs_in.emplace(id, input);
      const Address& address = plan_.nodes[id];
      if (address.space == Space::arena && blocks_[address.index].last_step == time) dying.push_back(id);
    }
    const std::set<std::pair<int, int>> in_place(kernel.in_place.begin(), kernel.in_place.end());

    for (int output = 0; output < std::ssize(step.outputs); ++output) {
      const int id = step.outputs[output];
      // Whether the output can lie where this node does: every read of the node comes before the write.
      const auto can_replace = [&](int old) {
        const auto [first, end] = inputs_in.equal_range(old);
        return last_read_[old] <= time && std::all_of(first, end, [&](const auto& input) {
                 return in_place.contains({output, input.second});
               });
      };
      if (!place_in_variable(id, can_replace) && !place_over_input(id, dying, can_replace)) {
        plan_.nodes[id] = new_block(byte_count(program_.nodes[id].type), time, last_read_[id]);
      }
    }
    plan_.workspaces.push_back(new_block(kernel.workspace_floats * kElementBytes, time, time));
  }

  MemoryPlan finish() {
    plan_.arena_bytes = pack_blocks(blocks_);
    for (int id = 0; id < std::ssize(program_.nodes); ++id) plan_.nodes[id] = plan_.nodes[storage(id)];
    for (auto* addresses : {&plan_.nodes, &plan_.workspaces}) {
      for (Address& address : *addresses) {
        if (address.space == Space::arena) address.index = blocks_[address.index].offset;
      }
    }
    return std::move(plan_);
  }

 private:
  int storage(int id) const { return storage_of(program_, id); }

  void place_leaf(int id) {
    const Node& node = program_.nodes[id];
    if (node.op == &kConstant) plan_.nodes[id] = {Space::constant, id};
    if (node.op == &kPlaceholder) {
      plan_.nodes[id] = {
          Space::feed, std::ranges::find(program_.feeds, node.attribute.get<int>()) - program_.feeds.begin()};
    }
    if (node.op == &kVariable) {
      plan_.nodes[id] = {Space::variable, node.attribute.get<int>()};
      reader_of_[node.attribute.get<int>()] = id;
    }
  }

  template <class CanReplace>
  bool place_in_variable(int id, CanReplace can_replace) {
    for (auto [store, end] = stored_in_.equal_range(id); store != end; ++store) {
      const auto old = reader_of_.find(store->second);
      if (old != reader_of_.end() && !can_replace(old->second)) continue;
      plan_.nodes[id] = {Space::variable, store->second};
      return true;
    }
    return false;
  }

  template <class CanReplace>
  bool place_over_input(int id, std::vector<int>& dying, CanReplace can_replace) {
    const auto input = std::ranges::find_if(dying, can_replace);
    if (input == dying.end()) return false;
    const Address address = plan_.nodes[id] = plan_.nodes[*input];
    blocks_[address.index].last_step = last_read_[id];
    std::erase_if(dying, [&](int other) { return plan_.nodes[other] == address; });
    return true;
  }

  Address new_block(int64_t bytes, int first_step, int last_step) {
    blocks_.push_back({bytes, first_step, last_step});
    return {Space::arena, std::ssize(blocks_) - 1};
  }

  const Program& program_;
  std::vector<int> last_read_;
  std::map<int, int> reader_of_;        // From a variable to the node that reads it.
  std::multimap<int, int> stored_in_;   // From a node to the variables that it is assigned to.
  std::vector<Block> blocks_{Block{}};  // Block 0 is empty: the address of all that is never stored.
  MemoryPlan plan_;
};

}  // namespace

MemoryPlan plan_memory(const Program& program, const std::vector<Step>& steps,
                       const std::vector<Kernel>& kernels) {
  Planner planner(program, steps);
  for (int time = 0; time < std::ssize(steps); ++time) planner.place_step(steps[time], kernels[time], time);
  return planner.finish();
}

}  // namespace gradus::cpu
