#include "passes/fusion.h"

#include <algorithm>
#include <set>

#include "base/shape.h"
#include "ops/primitives.h"

// Two decisions. First, which element-wise nodes are *inlined*: computed wherever they are used, and never
// stored. Then each remaining node joins a loop that already touches one of its inputs, or opens a new one.
namespace gradus {
namespace {

constexpr int kMaxOpsInlined = 32;
constexpr int kMaxOpsRepeated = 4;
constexpr size_t kMaxMembers = 32;

/// A node with all that is inlined into it.
struct Expression {
  std::set<int> leaves;
  int ops = 0;
  bool costly = false;
};

class Fuser {
 public:
  explicit Fuser(const Program& program)
      : program_(program),
        users_(program.nodes.size()),
        expressions_(program.nodes.size()),
        inlined_(program.nodes.size()),
        group_of_(program.nodes.size(), -1),
        touched_by_(program.nodes.size()) {
    for (int id = 0; id < std::ssize(program.nodes); ++id) {
      for (const int input : node(id).inputs) users_[input].insert(id);
    }
    for (const int result : program.results()) results_.insert(result);
  }

  std::vector<Step> steps() {
    for (int id = 0; id < std::ssize(program_.nodes); ++id) {
      if (node(id).op->kind == OpKind::leaf || node(id).op->kind == OpKind::view) continue;
      expressions_[id] = expression_of(id);
      inlined_[id] = should_inline(id);
      if (!inlined_[id]) place(id);
    }

    std::set<int> stored;
    for (const int result : results_) stored.insert(storage_of(program_, result));
    for (const Group& group : groups_) {
      for (const int input : group.inputs) stored.insert(storage_of(program_, input));
    }
    std::ranges::sort(groups_, {}, &Group::time);
    std::vector<Step> steps;
    for (const Group& group : groups_) {
      const int first = group.members[0];
      Step& step =
          steps.emplace_back(Step{node(first).op->is_fusable(), loop_shape(first), node(first).inputs});
      if (step.is_loop) step.inputs.assign(group.inputs.begin(), group.inputs.end());
      std::ranges::copy_if(group.members, std::back_inserter(step.outputs),
                           [&](int id) { return stored.contains(id); });
    }
    return steps;
  }

 private:
  struct Group {
    std::vector<int> members;
    std::set<int> inputs;
    int time = 0;
    bool has_readers = false;
  };

  const Node& node(int id) const { return program_.nodes[id]; }
  const Shape& loop_shape(int id) const {
    return program_.shape(node(id).op->kind == OpKind::reduction ? node(id).inputs[0] : id);
  }
  int producer(int id) const { return group_of_[storage_of(program_, id)]; }

  Expression expression_of(int id) const {
    Expression expression{.ops = 1, .costly = node(id).op->kind == OpKind::function};
    for (const int input : node(id).inputs) {
      const Expression part = inlined_[input] ? expressions_[input] : Expression{{input}};
      expression.leaves.insert(part.leaves.begin(), part.leaves.end());
      expression.ops += part.ops;
      expression.costly |= part.costly;
    }
    return expression;
  }

  bool should_inline(int id) const {
    const auto same_loop = [&](int user) {
      return node(user).op->is_fusable() && loop_shape(user) == loop_shape(id);
    };
    if (!node(id).op->is_elementwise() || node(id).type.dtype == kStoredBf16 || results_.contains(id) ||
        !std::ranges::all_of(users_[id], same_loop)) {
      return false;
    }
    const Expression& expression = expressions_[id];
    if (users_[id].size() == 1) return expression.ops <= kMaxOpsInlined;
    // Several users each repeat it, if that reads no more memory than reading its result would.
    const auto streams = std::ranges::count_if(
        expression.leaves, [&](int leaf) { return program_.shape(leaf) == loop_shape(id); });
    return streams <= 1 && expression.ops <= kMaxOpsRepeated && !expression.costly;
  }

  /// Whether the node can join the loop. If its inputs come too late, a loop that nobody reads yet can wait.
  bool make_room(int index, int id) {
    Group& group = groups_[index];
    const int first = group.members[0];
    if (!node(first).op->is_fusable() || loop_shape(first) != loop_shape(id) ||
        group.members.size() >= kMaxMembers) {
      return false;
    }
    // Joining a loop from before a contraction would keep the result through it, and undo recomputation.
    if (group.time < last_contraction_) return false;
    bool late = false;
    for (const int leaf : expressions_[id].leaves) {
      if (producer(leaf) == index && !node(leaf).op->is_elementwise())
        return false;  // Whole only at the end.
      late |= producer(leaf) >= 0 && groups_[producer(leaf)].time > group.time;
    }
    if (late && group.has_readers) return false;
    if (late) group.time = clock_++;
    return true;
  }

  int choose_group(int id) {
    std::set<int, std::greater<>> candidates;
    for (const int leaf : expressions_[id].leaves) {
      if (node(id).op->is_fusable() && program_.shape(leaf) == loop_shape(id) &&
          node(leaf).op != &kConstant) {
        candidates.insert(touched_by_[leaf].begin(), touched_by_[leaf].end());
      }
    }
    for (const int index : candidates) {
      if (make_room(index, id)) return index;
    }
    groups_.push_back({.time = clock_++});
    return static_cast<int>(groups_.size()) - 1;
  }

  void place(int id) {
    const int index = choose_group(id);
    groups_[index].members.push_back(id);
    group_of_[id] = index;
    if (node(id).op->kind == OpKind::contraction) last_contraction_ = groups_[index].time;
    touched_by_[id].insert(index);
    for (const int leaf : expressions_[id].leaves) {
      if (producer(leaf) == index) continue;
      if (producer(leaf) >= 0) groups_[producer(leaf)].has_readers = true;
      groups_[index].inputs.insert(leaf);
      touched_by_[leaf].insert(index);
    }
  }

  const Program& program_;
  std::set<int> results_;
  std::vector<std::set<int>> users_;
  std::vector<Expression> expressions_;
  std::vector<bool> inlined_;
  std::vector<int> group_of_;
  std::vector<std::set<int>> touched_by_;
  std::vector<Group> groups_;
  int clock_ = 0;
  int last_contraction_ = -1;
};

}  // namespace

Schedule fuse(Program program) {
  std::vector<Step> steps = Fuser(program).steps();
  return {std::move(program), std::move(steps)};
}

int storage_of(const Program& program, int id) {
  while (program.nodes[id].op->kind == OpKind::view) id = program.nodes[id].inputs[0];
  return id;
}

}  // namespace gradus
