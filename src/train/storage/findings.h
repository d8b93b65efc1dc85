#pragma once

#include <string>
#include <vector>

#include "data/dataset.h"

namespace gradus {

/// An example of a run.
struct ExampleId {
  auto operator<=>(const ExampleId&) const = default;  // NOLINT(modernize-use-nullptr)
  const Split& split_in(const Dataset& data) const { return validates ? data.validation : data.train; }

  bool validates = false;
  int64_t index = 0;
};

/// What a probe's features and folds show about the data.
struct Findings {
  std::string to_text() const;
  /// Empty unless the text came from to_text().
  static Findings from_text(const std::string& text);

  struct Suspect {
    ExampleId example;
    std::vector<int32_t> suggested;
    double score = 0;  ///< The probability that the label is wrong, by a classifier that has not seen it.
  };
  /// The cross-validated score of classifiers that have each learned from so many examples.
  struct CurvePoint {
    double examples = 0;
    double score = 0;  ///< The accuracy, or with several labels the mean average precision.
  };

  std::vector<Suspect> suspects;                        ///< The most suspect first.
  std::vector<ExampleId> outliers;                      ///< The least like the others first.
  std::vector<std::pair<ExampleId, ExampleId>> copies;  ///< Nearly one picture, with different labels.
  std::vector<CurvePoint> curve;                        ///< By rising number of examples.
};

}  // namespace gradus
