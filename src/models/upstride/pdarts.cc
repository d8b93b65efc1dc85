#include <array>

#include "graph/variance_scaling.h"
#include "models/upstride/shared.h"
#include "ops/channels.h"

// P-DARTS (Chen et al., 2019). Its widths do not follow the factor.
namespace gradus::upstride {
namespace {

enum class Operation : uint8_t { skip, avg, max, sep3, sep5, dil3, dil5 };
using enum Operation;

struct Edge {
  Operation operation;
  int from;
};

/// Nodes 0 and 1 are a cell's inputs. Each further one is the sum of two padding_mode.
using Genotype = std::array<Edge, 8>;
constexpr Genotype kNormal{
    {{skip, 0}, {dil3, 1}, {skip, 0}, {sep3, 1}, {sep3, 1}, {sep3, 3}, {sep3, 0}, {dil5, 4}}};
constexpr Genotype kReduction{
    {{avg, 0}, {sep5, 1}, {sep3, 0}, {dil5, 2}, {max, 0}, {dil3, 1}, {dil3, 1}, {dil5, 3}}};

Value operate(const Layers& s, Operation operation, Value x, int64_t stride) {
  const int64_t kernel = operation == sep5 || operation == dil5 ? 5 : 3;
  if (operation == avg) return s.avg_pool(x, kernel, stride, PaddingMode::same);
  if (operation == max) return s.max_pool(x, kernel, stride, PaddingMode::same);
  if (operation == sep3 || operation == sep5) return separable_twice(s, x, s.width(x), kernel, stride);
  return separable(s, x, s.width(x), kernel, stride, {.padding_mode = PaddingMode::symmetric, .dilation = 2});
}

Value cell(const Layers& s, Values nodes, bool reduces) {
  const Value progress = s.options().progress;
  const Genotype& padding_mode = reduces ? kReduction : kNormal;
  const auto follow = [&](int i) {
    const auto [operation, from] = padding_mode[i];
    if (operation == skip) return nodes[from];
    const Value y = operate(s["ops"][i], operation, nodes[from], reduces && from < 2 ? 2 : 1);
    return s["ops"][i].drop_path(y, progress ? Operand(progress) : Operand(1));
  };
  for (int i = 0; i < std::ssize(padding_mode); i += 2) {
    const Value first = follow(i);
    nodes.push_back(s.add(first, follow(i + 1)));
  }
  return concatenate({nodes.begin() + 2, nodes.end()});
}

Value auxiliary_head(Layers s, Value x, int64_t stride) {
  s.style.is_auxiliary = true;
  x = s.relu(s["bn1"].norm(s["conv1"].conv(s.avg_pool(s.relu(x), 5, stride), 128)));
  return classifier(
      s, s.relu(s["bn2"].norm(s["conv2"].conv(x, 768, 2, 1, {.padding_mode = PaddingMode::valid}))));
}

struct Pdarts {
  Value operator()(Layers& s, Value x) const {
    s.style.weight = init::scaled_uniform(2, init::Fan::in);
    s.style.penalty = 0;
    const auto stem = [&](int number, Value y, int64_t channels) {
      const Layers unit = s["stem"][number];
      return unit["bn"].norm(
          unit["conv"].conv(number == 0 ? y : s.relu(y), channels, 3, is_for_cifar ? 1 : 2));
    };
    Value older = is_for_cifar ? stem(0, x, 3 * width) : stem(1, stem(0, x, width / 2), width);
    x = is_for_cifar ? older : stem(2, older, width);
    s.end_block({&x, &older});

    bool older_is_larger = !is_for_cifar;
    int64_t channels = width;
    for (int i = 0; i < cells; ++i) {
      const bool reduces = i == cells / 3 || i == 2 * cells / 3;
      if (reduces) channels *= 2;
      Layers layers = s["cells"][i];
      layers.style.penalty = 3e-4;
      const Values inputs{
          (older_is_larger ? factorized_reduction : projected)(layers["older"], older, channels),
          projected(layers["newer"], x, channels)};
      older = x;
      x = cell(layers, inputs, reduces);
      older_is_larger = reduces;
      s.end_block({&x, &older});
      if (i == 2 * cells / 3 && s.options().has_auxiliary_head)
        s.set_auxiliary_logits(auxiliary_head(s["auxiliary"], x, is_for_cifar ? 3 : 2));
    }
    return classifier(s, is_for_cifar ? s.global_pool(x) : s.avg_pool(x, 7, 7));
  }

  int64_t width;
  int cells;
  bool is_for_cifar;
};

}  // namespace

std::vector<Model> pdarts_family() {
  const std::string description = "cells found by architecture search, with an auxiliary head";
  return {model("PdartsCIFAR", description, 32, Pdarts{36, 20, true}, 0.3),
          model("PdartsImageNet", description, 224, Pdarts{48, 14, false}, 0.3)};
}

}  // namespace gradus::upstride
