#include "runtime/several_devices.h"

#include <algorithm>

#include "graph/op_def.h"

namespace gradus {
namespace {

class SectionsInTurn : public Executable {
 public:
  SectionsInTurn(const Program& whole, const Sites& sites, int first,
                 const std::function<Backend&(int device)>& backend_of) {
    std::map<int, Tensor> passing;
    std::map<int, std::pair<size_t, TensorType>> last_readers;
    for (const Section& section : cut_by_device(whole, sites, first)) {
      const Program& program = section.program;
      Step step{&backend_of(section.device)};
      for (const auto& [variable, value] : program.stores) {
        if (variable < 0) step.backend->clear(variable, program.nodes[value].type);
      }
      for (const Node& node : program.nodes) {
        if (node.op == &kVariable && node.attribute.get<int>() < 0)
          last_readers[node.attribute.get<int>()] = {steps_.size(), node.type};
      }
      for (const int feed : program.feeds) {
        if (feed >= 0)
          step.given.emplace_back(step.feeds.size(),
                                  std::ranges::find(whole.feeds, feed) - whole.feeds.begin());
        step.feeds.push_back({Value(), feed < 0 ? passing.at(feed) : Tensor(0.0)});
      }
      for (size_t i = 0; i < section.outputs.size(); ++i)
        passing.emplace(section.outputs[i],
                        step.outputs.emplace_back(program.nodes[program.outputs[i]].type));
      step.executable = step.backend->compile(program);
      steps_.push_back(std::move(step));
    }
    for (const auto& [variable, reader] : last_readers)
      steps_[reader.first].spent.emplace_back(variable, reader.second);
    for (const int output : whole.outputs) outputs_.push_back(passing.at(passing_number(first, output)));
  }

  PendingResults run(std::span<const Feed> feeds, std::span<const Tensor> outputs) override {
    for (Step& step : steps_) {
      std::vector<Feed> own = step.feeds;
      for (const auto& [ours, theirs] : step.given) own[ours] = feeds[theirs];
      if (const PendingResults arrival = step.executable->run(own, step.outputs)) arrival(step.outputs);
      for (const auto& [variable, type] : step.spent) step.backend->clear(variable, type);
    }
    for (size_t i = 0; i < outputs.size(); ++i)
      std::ranges::copy(outputs_[i].bytes(), outputs[i].bytes().begin());
    return {};
  }

 private:
  struct Step {
    Backend* backend;
    std::unique_ptr<Executable> executable;
    std::vector<Feed> feeds;
    std::vector<std::pair<size_t, size_t>> given;  // Which of these are which of the run's own.
    std::vector<Tensor> outputs;
    // What earlier steps left for it, and no later one reads.
    std::vector<std::pair<int, TensorType>> spent;
  };

  std::vector<Step> steps_;
  std::vector<Tensor> outputs_;
};

class SeveralDevices : public Backend {
 public:
  SeveralDevices(std::shared_ptr<Backend> own, Sites sites, std::function<std::shared_ptr<Backend>(int)> open)
      : sites_(std::move(sites)), open_(std::move(open)), backends_{{0, std::move(own)}} {}

  std::unique_ptr<Executable> compile(const Program& program) override {
    const auto is_elsewhere = [&](const Program::Store& store) { return sites_.of_variable(store.variable); };
    if (std::ranges::none_of(program.nodes, sites_.of_node) &&
        std::ranges::none_of(program.stores, is_elsewhere))
      return backend(0).compile(program);
    const int first = next_number_;
    next_number_ = passing_number(first, static_cast<int>(program.nodes.size()));
    return std::make_unique<SectionsInTurn>(program, sites_, first,
                                            [this](int device) -> Backend& { return backend(device); });
  }
  Tensor read(int variable) const override {
    return backends_.at(sites_.of_variable(variable))->read(variable);
  }
  void write(int variable, const Tensor& value) override {
    backend(sites_.of_variable(variable)).write(variable, value);
  }
  void clear(int variable, const TensorType& type) override {
    backend(sites_.of_variable(variable)).clear(variable, type);
  }
  int64_t planned_bytes() const override {
    int64_t bytes = 0;
    for (const auto& [device, backend] : backends_) bytes += backend->planned_bytes();
    return bytes;
  }

 private:
  Backend& backend(int device) {
    if (!backends_.contains(device)) backends_.emplace(device, open_(device));
    return *backends_.at(device);
  }

  Sites sites_;
  std::function<std::shared_ptr<Backend>(int)> open_;
  std::map<int, std::shared_ptr<Backend>> backends_;
  int next_number_ = -1;
};

}  // namespace

std::shared_ptr<Backend> several_devices(std::shared_ptr<Backend> own, Sites sites,
                                         std::function<std::shared_ptr<Backend>(int device)> open) {
  return std::make_shared<SeveralDevices>(std::move(own), std::move(sites), std::move(open));
}

}  // namespace gradus
