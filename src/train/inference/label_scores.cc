#include "train/inference/label_scores.h"

#include <algorithm>
#include <cmath>

#include "base/digest.h"
#include "train/step/task.h"

namespace gradus {
namespace {

/// With fewer examples that have a label, or that lack it, a threshold would fit only those.
constexpr int64_t kFewestForThreshold = 5;

/// One label's examples, from the highest logit down.
struct Ranking {
  /// A place between two different logits, or after the last.
  struct Cut {
    double logit;
    int64_t found, right;  ///< The examples above it, and those of them that have the label.
  };

  Ranking(const std::vector<Outcome>& outcomes, const Split& split, int32_t label) {
    std::vector<std::pair<float, bool>> examples;
    for (int64_t i = 0; i < std::ssize(outcomes); ++i) {
      if (!outcomes[i].is_scored()) continue;
      const float logit = outcomes[i].logits[label];
      examples.emplace_back(std::isnan(logit) ? -INFINITY : logit,
                            std::ranges::binary_search(split.labels_of(i), label));
    }
    std::ranges::sort(examples, std::greater());
    size = std::ssize(examples);
    for (int64_t i = 0; i < size; ++i) {
      const auto [logit, has_label] = examples[i];
      positives += has_label ? 1 : 0;
      const double next = i + 1 < size ? examples[i + 1].first : double{logit} - 2;
      if (next < logit || i + 1 == size) cuts.push_back({(logit + next) / 2, i + 1, positives});
      if (logit >= 0) at_zero = {0, i + 1, positives};
    }
  }

  double f1_at(const Cut& cut) const {
    return 2 * static_cast<double>(cut.right) / static_cast<double>(cut.found + positives);
  }

  std::vector<Cut> cuts;
  Cut at_zero{0, 0, 0};
  int64_t size = 0, positives = 0;
};

}  // namespace

std::vector<std::optional<double>> average_precisions(const std::vector<Outcome>& outcomes,
                                                      const Split& split, int64_t classes) {
  std::vector<std::optional<double>> areas(classes);
  for (int32_t label = 0; label < classes; ++label) {
    const Ranking ranking(outcomes, split, label);
    double area = 0;
    for (int64_t before = 0; const Ranking::Cut& cut : ranking.cuts) {
      const int64_t gained = cut.right - std::exchange(before, cut.right);
      area += static_cast<double>(gained) * static_cast<double>(cut.right) / static_cast<double>(cut.found);
    }
    if (ranking.positives > 0) areas[label] = area / static_cast<double>(ranking.positives);
  }
  return areas;
}

std::vector<double> choose_thresholds(const std::vector<Outcome>& outcomes, const Split& split,
                                      int64_t classes) {
  std::vector<double> thresholds;
  for (int32_t label = 0; label < classes; ++label) {
    const Ranking ranking(outcomes, split, label);
    const auto merit = [&](const Ranking::Cut& cut) {
      return std::pair(ranking.f1_at(cut), -std::abs(cut.logit));
    };
    Ranking::Cut best = ranking.at_zero;
    if (std::min(ranking.positives, ranking.size - ranking.positives) >= kFewestForThreshold) {
      for (const Ranking::Cut& cut : ranking.cuts) {
        if (std::isfinite(cut.logit) && merit(cut) > merit(best)) best = cut;
      }
    }
    thresholds.push_back(logistic(best.logit));
  }
  return thresholds;
}

std::vector<int32_t> labels_found(std::span<const double> probabilities, std::span<const double> thresholds) {
  std::vector<int32_t> labels;
  for (int32_t label = 0; label < std::ssize(probabilities); ++label) {
    if (probabilities[label] >= thresholds[label]) labels.push_back(label);
  }
  return labels;
}

std::vector<int32_t> labels_found(const Outcome& outcome, std::span<const double> thresholds) {
  std::vector<double> probabilities;
  for (const float logit : outcome.logits) probabilities.push_back(logistic(logit));
  return labels_found(probabilities, thresholds);
}

void share_outcomes(std::vector<Outcome>& outcomes, const Split& split, int64_t classes, const Ranks& ranks) {
  if (ranks.is_alone()) return;
  std::vector<int64_t> own;
  std::string own_logits;
  for (int64_t i = 0; i < std::ssize(outcomes); ++i) {
    if (outcomes[i].is_scored()) own.push_back(i);
    own_logits += bytes_of(outcomes[i].logits);
  }
  const std::vector<std::string> indices = ranks.all()->gather(std::string(bytes_of(own)));
  const std::vector<std::string> rows = ranks.all()->gather(own_logits);
  for (size_t rank = 0; rank < indices.size(); ++rank) {
    const std::vector<float> logits = from_bytes<float>(rows[rank]);
    for (int64_t row = 0; const int64_t index : from_bytes<int64_t>(indices[rank]))
      outcomes[index] = Outcome::of(std::span(logits).subspan(classes * row++, classes), split, index);
  }
}

}  // namespace gradus
