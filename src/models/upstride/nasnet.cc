#include <algorithm>

#include "graph/variance_scaling.h"
#include "models/upstride/shared.h"
#include "ops/channels.h"

// NASNet-A (Zoph et al., 2018).
namespace gradus::upstride {
namespace {

/// The operations of one cell, which are numbered in the order of their use.
class Cell {
 public:
  Cell(Layers layers, int64_t width) : s_(std::move(layers)), width_(width) { s_.style.penalty = 0; }

  /// From the newer input h and the older one p.
  Value normal(Value h, Value p) {
    return concatenate({p, sum({sep(h, 5), sep(p, 3)}), sum({sep(p, 5), sep(p, 3)}), sum({average(h), p}),
                        sum({average(p), average(p)}), sum({sep(h, 3), h})});
  }

  Value reduction(Value h, Value p) {
    const Value a = sum({sep(h, 5, 2), sep(p, 7, 2)});
    const Value b = sum({largest(h), sep(p, 7, 2)});
    return concatenate(
        {b, sum({average(h, 2), sep(p, 5, 2)}), sum({average(a), b}), sum({sep(a, 3), largest(h)})});
  }

 private:
  Value sep(Value x, int64_t kernel, int64_t stride = 1) {
    return separable_twice(s_["ops"][separables_++], x, width_, kernel, stride);
  }
  Value average(Value x, int64_t stride = 1) const { return s_.avg_pool(x, 3, stride, PaddingMode::same); }
  Value largest(Value x) const { return s_.max_pool(x, 3, 2, PaddingMode::same); }
  /// Braces fix the order in which the two are made.
  Value sum(const std::pair<Value, Value>& terms) const { return s_.add(terms.first, terms.second); }

  Layers s_;
  int64_t width_;
  int separables_ = 0;
};

struct NasNet {
  Value operator()(Layers& s, Value x) const {
    s.style.weight = init::truncated_normal(2, init::Fan::in);
    s.style.norm = norm;
    s.style.penalty = penalty;
    x = s["conv1"].conv(x, s.scaled_width(stem), 3, is_for_cifar ? 1 : 2,
                        {.padding_mode = is_for_cifar ? PaddingMode::same : PaddingMode::valid});
    x = s["bn1"].norm(x);
    s.end_block({&x});

    Value older = x;
    bool older_is_larger = false;
    int index = 0;
    const auto add_cell = [&](int64_t width, bool reduces) {
      const Layers cell = s["cells"][index];
      Value p = older;
      if (older_is_larger) {
        p = factorized_reduction(cell["older"], p, width);
      } else if (s.width(p) != width && (index > 0 || !reduces)) {
        p = projected(cell["older"], p, width);
      }
      const Value h = projected(cell["newer"], x, width);
      older = x;
      x = reduces ? Cell(cell, width).reduction(h, p) : Cell(cell, width).normal(h, p);
      older_is_larger = reduces;
      ++index;
      s.end_block({&x, &older});
    };
    const int64_t filters = std::max<int64_t>(2, (s.scaled_width(penultimate) / 24 + 1) / 2 * 2);
    if (!is_for_cifar) {
      add_cell(std::max<int64_t>(1, filters / 4), true);
      add_cell(filters / 2, true);
    }
    for (int stage = 0; stage < 3; ++stage) {
      if (stage > 0) add_cell(filters << stage, true);
      for (int i = 0; i < repeats; ++i) add_cell(filters << stage, false);
    }
    return classifier(s, s.global_pool(s.relu(x)));
  }

  int64_t penultimate;
  int repeats;
  int64_t stem;
  double penalty;
  BatchNormLayer norm{.momentum = 3e-4, .epsilon = 1e-3};
  bool is_for_cifar = false;
};

}  // namespace

std::vector<Model> nasnet_family() {
  const std::string description = "cells found by architecture search";
  return {model("NASNetMobile", description, 224, NasNet{1056, 4, 32, 4e-5}, std::nullopt, 0.5),
          model("NASNetLarge", description, 331, NasNet{4032, 6, 96, 5e-5}, std::nullopt, 0.5),
          model("NASNetCIFAR", description, 32, NasNet{768, 6, 32, 5e-4, BatchNormLayer(), true})};
}

}  // namespace gradus::upstride
