#include "backends/reference/interpreter.h"

#include <algorithm>

#include "graph/op_def.h"
#include "runtime/backend.h"

namespace gradus {
namespace {

class ReferenceExecutable : public Executable {
 public:
  ReferenceExecutable(Program program, Backend& backend) : program_(std::move(program)), backend_(backend) {}

  PendingResults run(std::span<const Feed> feeds, std::span<const Tensor> outputs) override {
    const std::vector<Array> results = interpret(program_, [&](int leaf) {
      const auto feed = std::ranges::find(program_.feeds, leaf) - program_.feeds.begin();
      return Array::from(feed < std::ssize(feeds) ? feeds[feed].value : backend_.read(leaf));
    });
    auto result = results.begin();
    for (const Tensor& output : outputs) {
      const Tensor rounded = result++->to_tensor(output.type().dtype);
      std::ranges::copy(rounded.bytes(), output.bytes().begin());
    }
    for (const auto [variable, value] : program_.stores) {
      backend_.write(variable, result++->to_tensor(program_.nodes[value].type.dtype));
    }
    return {};
  }

 private:
  Program program_;
  Backend& backend_;
};

class ReferenceBackend : public HostBackend {
 public:
  std::unique_ptr<Executable> compile(const Program& program) override {
    return std::make_unique<ReferenceExecutable>(program, *this);
  }
};

}  // namespace

std::vector<Array> interpret(const Program& program, const std::function<Array(int)>& leaf) {
  std::vector<int> readers = use_counts(program);
  std::vector<Array> values;
  values.reserve(program.nodes.size());
  for (const Node& node : program.nodes) {
    std::vector<const Array*> inputs;
    inputs.reserve(node.inputs.size());
    for (const int input : node.inputs) inputs.push_back(&values[input]);
    values.push_back(node.op->reference == nullptr ? leaf(node.attribute.get<int>())
                                                   : evaluate(node, inputs));
    for (const int input : node.inputs) {
      if (--readers[input] == 0) values[input] = {};
    }
  }

  std::vector<Array> results;
  for (const int result : program.results()) results.push_back(values[result]);
  return results;
}

std::shared_ptr<Backend> reference_backend() { return std::make_shared<ReferenceBackend>(); }

}  // namespace gradus
