#pragma once

#include "models/models.h"

namespace gradus {

/// The networks that a model's searched parts allow.
struct SearchSpace {
  /// One decision.
  struct Mask {
    std::vector<std::string> layers;
    std::vector<int64_t> widths;  ///< Rising. The last is the supernet's.
  };
  struct Part {
    /// The part as a model of its own, at this width.
    Model at(int64_t width) const;

    Assembly::Part own;
    std::optional<size_t> input, output;  ///< The masks that its two widths follow.
  };
  /// For each mask, a position in its widths.
  using Choice = std::vector<size_t>;
  /// The channels that go into a part, and its own width, or 0 where that is fixed.
  using Ends = std::pair<int64_t, int64_t>;

  /// With `shares`, the parts that a residual joins have one mask, of the widths that all of them allow.
  SearchSpace(const std::vector<Assembly::Part>& of_model, bool shares);

  Choice narrowest() const { return Choice(masks.size()); }
  Choice widest() const;
  Architecture architecture(const Choice& choice) const;
  Ends ends(const Part& part, const Choice& choice) const;
  /// All that a part can have: a row for each width of its input's mask, and a column for each of its own.
  /// Where both are one mask, there is one row.
  std::vector<std::vector<Ends>> all_ends(const Part& part) const;

  std::vector<Mask> masks;
  std::vector<Part> parts;
};

}  // namespace gradus
