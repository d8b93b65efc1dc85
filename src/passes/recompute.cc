#include "passes/recompute.h"

#include <algorithm>
#include <map>

#include "base/shape.h"
#include "ops/convolution.h"
#include "ops/primitives.h"

namespace gradus {
namespace {

constexpr int kMaxOpsRecomputed = 12;

/// Where an element-wise value comes from, apart from tensors so small that keeping them costs nothing.
struct Origin {
  int source = -1;  // None, or more than one.
  int ops = 0;
};

/// Time is counted in contractions: a value is fresh until the next one, which flushes it out of cache.
class Recomputer {
 public:
  Recomputer(const Program& program, int64_t max_kept)
      : old_(program),
        max_kept_(max_kept),
        users_(program.nodes.size()),
        kin_users_(program.nodes.size()),
        origins_(program.nodes.size()),
        latest_(program.nodes.size()) {
    for (int id = 0; id < std::ssize(old_.nodes); ++id) {
      for (const int input : old_.nodes[id].inputs) {
        users_[input].push_back(id);
        if (origins_[input].source >= 0) kin_users_[origins_[input].source].push_back(id);
      }
      origins_[id] = origin_of(id);
    }
  }

  Program rewritten() {
    std::multimap<int, int> waiting;  // By the node that they wait for.
    for (int id = 0; id < std::ssize(old_.nodes); ++id) {
      if (const int turn = best_turn(id); turn > id) {
        waiting.emplace(turn, id);
      } else {
        emit(id, id);
      }
      for (auto [at, end] = waiting.equal_range(id); at != end; ++at) emit(at->second, at->second);
    }
    Program program{std::move(nodes_), old_.feeds, old_.outputs, old_.stores};
    for (int& output : program.outputs) output = latest_[output].id;
    for (Program::Store& store : program.stores) store.value = latest_[store.value].id;
    return prune(std::move(program));
  }

 private:
  struct Copy {
    int id = -1;
    int time = 0;
  };

  bool is_contraction(int id) const { return old_.nodes[id].op->kind == OpKind::contraction; }

  bool fuses(int id) const { return old_.nodes[id].op->is_fusable(); }

  Origin origin_of(int id) const {
    Origin origin{.ops = 1};
    if (old_.nodes[id].op == &kLayerNorm) return {old_.nodes[id].inputs[0], 1};
    if (!old_.nodes[id].op->is_elementwise() || old_.nodes[id].type.dtype == kStoredBf16) return {};
    for (const int input : old_.nodes[id].inputs) {
      if (4 * element_count(old_.shape(input)) <= element_count(old_.shape(id))) continue;
      const Origin part = origins_[input].source < 0 ? Origin{input, 0} : origins_[input];
      if (origin.source >= 0 && origin.source != part.source) return {};
      origin = {part.source, origin.ops + part.ops};
    }
    return origin.ops <= kMaxOpsRecomputed ? origin : Origin{};
  }

  bool comes_from_feeds(int id) const {
    return is_contraction(id) && byte_count(old_.nodes[id].type) > max_kept_ &&
           std::ranges::all_of(old_.nodes[id].inputs, [&](int input) {
             return old_.nodes[origins_[input].source < 0 ? input : origins_[input].source].op->kind ==
                    OpKind::leaf;
           });
  }

  /// Whether a contraction is computed again in each stage that needs it. The hint `noise` marks an expansion
  /// whose own values a batch norm measures. It is kept, since four stages would compute it and not two.
  bool is_never_kept(int id) const {
    const Node& node = old_.nodes[id];
    return comes_from_feeds(id) ||
           (node.op == &kConv && !node.hints.noise &&
            Convolution(node, old_.shape(node.inputs[0]), old_.shape(node.inputs[1])).is_cheap_expansion());
  }

  /// Whether to compute a value again for a use at position `now`, at an age above `patience`.
  bool is_stale(int id, int now, int patience) const {
    if (is_never_kept(id)) return latest_[id].id < last_meeting_;
    const int source = origins_[id].source;
    if (source >= 0 && is_never_kept(source) && latest_[id].id < last_meeting_) return true;
    return source >= 0 && (users_[source].back() >= now || is_never_kept(source)) &&
           time_ - latest_[id].time > patience;
  }

  /// A contraction that needs a value again waits, if it can, for the next loop over the same source. That
  /// loop then writes the value out, which saves a pass of its own.
  int best_turn(int id) const {
    if (!is_contraction(id)) return id;
    for (const int input : old_.nodes[id].inputs) {
      if (origins_[input].source < 0 || !is_stale(input, id, 1)) continue;
      const std::vector<int>& users = kin_users_[origins_[input].source];
      const auto next = std::ranges::upper_bound(users, id);
      if (next == users.end() || !fuses(*next)) continue;
      const int deadline = users_[id].empty() ? static_cast<int>(old_.nodes.size()) : users_[id].front();
      int turn = *next;
      while (turn + 1 < deadline && (fuses(turn + 1) || old_.nodes[turn + 1].op->kind == OpKind::view))
        ++turn;
      if (turn < deadline) return turn;
    }
    return id;
  }

  void emit(int id, int now) {
    Node node = old_.nodes[id];

    for (int& input : node.inputs) {
      if (is_stale(input, now, fuses(id) ? 0 : 1)) emit(input, now);
      input = latest_[input].id;
    }
    nodes_.push_back(std::move(node));
    if (is_contraction(id) && !is_never_kept(id)) ++time_;
    if (old_.nodes[id].op == &kGroupSum || old_.nodes[id].op == &kAllReduce)
      last_meeting_ = static_cast<int>(nodes_.size());
    latest_[id] = {static_cast<int>(nodes_.size()) - 1, time_};
  }

  const Program& old_;
  int64_t max_kept_;
  std::vector<std::vector<int>> users_;      // In order.
  std::vector<std::vector<int>> kin_users_;  // For a source: the users of all that is made from it.
  std::vector<Origin> origins_;
  std::vector<Copy> latest_;
  std::vector<Node> nodes_;
  int time_ = 0;
  int last_meeting_ = 0;  // Of the examples, which ends any stage.
};

}  // namespace

Program recompute(const Program& program, int64_t max_kept) {
  return Recomputer(program, max_kept).rewritten();
}

}  // namespace gradus
