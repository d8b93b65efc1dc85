#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gradus {

/// A share from 0 to 1, with its 95% confidence interval.
struct Estimated {
  /// "82.2 to 91.8", in percent.
  std::string interval_in_words() const;

  double value = 0, low = 0, high = 0;
};

/// So many of a whole, with Wilson's score interval. Nothing if the whole is 0.
std::optional<Estimated> proportion(int64_t part, int64_t whole);

/// The mean of independent shares. Their intervals are combined as Zou and Donner's MOVER (2008) does.
Estimated mean_of(const std::vector<Estimated>& shares);

}  // namespace gradus
