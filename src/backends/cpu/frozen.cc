#include "backends/cpu/frozen.h"

#include <algorithm>

#include "backends/cpu/packed_weights.h"
#include "backends/cpu/winograd/polyphase.h"
#include "ops/primitives.h"
#include "passes/epilogues.h"
#include "passes/normalized.h"
#include "passes/simplify.h"

namespace gradus::cpu {
namespace {

/// Runs a node whose inputs are all constants.
Tensor evaluate_fixed(Node node, const std::vector<Node>& nodes, ThreadPool& pool) {
  const std::array result{Tensor(node.type)};
  Program program;
  for (int& input : node.inputs) input = append(program.nodes, nodes[input]);
  program.outputs = {append(program.nodes, std::move(node))};
  Routine routine(fuse(std::move(program)), pool.size());
  const Memory arena(routine.arena_bytes());
  Profile unrecorded;
  routine.run({arena.data(), {}}, result, pool, unrecorded);
  return result[0];
}

/// Unlike simplify, it takes tensors of any size, since it has the CPU's kernels.
Program fold_constants(const Program& program, ThreadPool& pool) {
  return rewrite(program, [&](int, Node node, std::vector<Node>& nodes) {
    const auto is_constant = [&](int id) { return nodes[id].op == &kConstant; };
    if (node.inputs.empty() || node.op == &kBroadcast || node.type.dtype == kStoredBf16 ||
        !std::ranges::all_of(node.inputs, is_constant))
      return append(nodes, std::move(node));
    const Tensor value = evaluate_fixed(node, nodes, pool);
    return append(nodes, {.op = &kConstant, .type = node.type, .attribute = Attribute::of(value)});
  });
}

/// Holds one copy of each constant, so that two programs share their weights.
class ConstantPool {
 public:
  void share(Program& program) {
    for (Node& node : program.nodes) {
      if (node.op != &kConstant) continue;
      const Tensor tensor = node.attribute.get<Tensor>();
      std::vector<Tensor>& alike = by_shape_[tensor.shape()];
      const auto known = std::ranges::find(alike, tensor);
      node.attribute = Attribute::of(known == alike.end() ? alike.emplace_back(tensor) : *known);
    }
  }

 private:
  std::map<Shape, std::vector<Tensor>> by_shape_;
};

Schedule freeze(Program program, ThreadPool& pool, ConstantPool& constants) {
  // Each assignment frees the constants that the pass has replaced.
  program = fold_constants(simplify(program), pool);
  program = fold_constants(exploit_norms(program), pool);
  program = fold_constants(split_phases(fuse_epilogues(program)), pool);
  constants.share(program);
  return fuse(std::move(program));
}

}  // namespace

FrozenPass::Runner::Runner(const Schedule& schedule, int threads, WeightCache& weights)
    : routine(schedule, threads, &weights) {
  for (const int output : schedule.program.outputs) outputs.emplace_back(schedule.program.nodes[output].type);
}

void FrozenPass::Runner::run(const Tensor& batch, int64_t first, const Memory& arena, ThreadPool& pool,
                             std::span<const Tensor> results) {
  const auto rows_of = [&](const Tensor& tensor) {
    return tensor.bytes().data() + std::ssize(tensor.bytes()) / batch.shape()[0] * first;
  };
  const auto locate = [&](const Address&) -> void* { return rows_of(batch); };
  Profile unrecorded;
  routine.run({arena.data(), std::ref(locate)}, outputs, pool, unrecorded);
  for (size_t i = 0; i < outputs.size(); ++i) std::ranges::copy(outputs[i].bytes(), rows_of(results[i]));
}

FrozenPass::FrozenPass(Program for_one, Program for_few, ThreadPool& pool) : pool_(pool) {
  ConstantPool constants;
  const Schedule one = freeze(std::move(for_one), pool, constants);
  const Schedule few = freeze(std::move(for_few), pool, constants);
  WeightCache weights;
  if (pool.size() > 1) shared_.emplace(one, pool.size(), weights);
  for (int thread = 0; thread < pool.size(); ++thread) {
    arenas_.emplace_back(std::max({one_.emplace_back(one, 1, weights).routine.arena_bytes(),
                                   few_.emplace_back(few, 1, weights).routine.arena_bytes(),
                                   thread == 0 && shared_ ? shared_->routine.arena_bytes() : 0}));
  }
}

int64_t FrozenPass::arena_bytes() const {
  int64_t bytes = 0;
  for (const Memory& arena : arenas_) bytes += arena.size();
  return bytes;
}

std::vector<Tensor> FrozenPass::run(const Tensor& batch) {
  const FlushSubnormals flush;
  const int64_t examples = batch.shape()[0];
  std::vector<Tensor> results;
  for (const Tensor& output : one_[0].outputs) {
    TensorType type = output.type();
    type.shape[0] = examples;
    results.emplace_back(type);
  }
  const int64_t threads = pool_.size();
  const int64_t few = few_[0].examples();
  const int64_t groups = examples / (few * threads) * threads;
  // Threads that share one example wait for each other after every step, so that pays only for very few.
  const int64_t rest = examples % threads;
  const int64_t apart = rest * rest < threads ? examples - rest : examples;
  pool_.for_each(groups, [&](int64_t group, int thread) {
    few_[thread].run(batch, group * few, arenas_[thread], alone_, results);
  });
  pool_.for_each(apart - groups * few, [&](int64_t i, int thread) {
    one_[thread].run(batch, groups * few + i, arenas_[thread], alone_, results);
  });
  for (int64_t i = apart; shared_ && i < examples; ++i) shared_->run(batch, i, arenas_[0], pool_, results);
  return results;
}

}  // namespace gradus::cpu
