#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gradus {

/// What a network may cost. An amount is in millions of FLOPs or of parameters, or in milliseconds.
struct Budget {
  /// From "2ms", "20 MFLOPs" or "500K parameters". Nothing without a unit, or for an amount that is not above
  /// 0.
  static std::optional<Budget> parse(std::string_view text);
  std::string to_text() const;

  std::string measure;  ///< As in search.cost.
  double amount = 0;
};

}  // namespace gradus
