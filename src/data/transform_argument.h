#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <span>

#include "base/error.h"
#include "base/random.h"
#include "formats/json.h"

namespace gradus {

struct ImageSize {
  int64_t height = 0;
  int64_t width = 0;
};

struct DrawRange {
  double draw(Random& random) const { return random.uniform(low, high); }

  double low = 0;
  double high = 0;
};

/// What stands after a transform's name, or after one of its keys. Each reader throws if it is something
/// else.
struct TransformArgument {
  Error wrong(std::string_view expected) const;

  /// The value of each key, or else its default, where null means that it has none. An argument that is no
  /// mapping is the first key's value.
  template <size_t kCount>
  std::array<TransformArgument, kCount> fields(const std::pair<std::string, Json> (&keys)[kCount]) const {
    std::array<TransformArgument, kCount> values;
    std::ranges::move(field_list(keys), values.begin());
    return values;
  }

  /// N, or [height, width].
  ImageSize size(int64_t least = 1) const;
  double number(double least, double most) const;
  double probability() const { return number(0, 1); }
  /// [low, high] within the limits. Given a centre, a number x also stands for centre - x to centre + x.
  DrawRange range(DrawRange limits, std::optional<double> centre = {}) const;
  /// The position of a word among the names.
  size_t choice(const std::vector<std::string>& names) const;
  bool flag() const;
  /// For the key `like`, which says whose rule a transform follows.
  bool is_tensorflow() const { return choice({"torchvision", "tensorflow"}) == 1; }

  std::string place;
  std::string name;
  Json value;

 private:
  std::vector<TransformArgument> field_list(std::span<const std::pair<std::string, Json>> keys) const;
};

}  // namespace gradus
