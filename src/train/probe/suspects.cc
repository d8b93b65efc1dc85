#include "train/probe/suspects.h"

#include <algorithm>

#include "train/inference/label_scores.h"

namespace gradus {
namespace {

constexpr size_t kFewestListed = 50, kMostListed = 10'000;

}  // namespace

void SuspectList::add(const ExampleId& example, const Split& split, std::span<const double> probabilities,
                      const std::vector<double>& thresholds) {
  const std::span<const int32_t> labels = split.labels_of(example.index);
  Findings::Suspect suspect{example};
  int32_t worst = -1;
  for (int32_t label = 0; label < std::ssize(probabilities); ++label) {
    const bool is_given = std::ranges::binary_search(labels, label);
    if (split.is_multi_label()) {
      const double doubt = is_given ? 1 - probabilities[label] : probabilities[label];
      if (worst < 0 || doubt > suspect.score) std::tie(worst, suspect.score) = std::pair(label, doubt);
    } else if (is_given) {
      suspect.score = 1 - probabilities[label];
    } else if (worst < 0 || probabilities[label] > probabilities[worst]) {
      worst = label;
    }
  }
  if (worst < 0) return;
  suspect.suggested = split.is_multi_label() ? labels_found(probabilities, thresholds) : std::vector{worst};
  suspects_.push_back(std::move(suspect));
  if (suspects_.size() == 2 * kMostListed) keep_first(kMostListed);
}

void SuspectList::keep_first(size_t count) {
  std::ranges::stable_sort(suspects_, std::greater(), &Findings::Suspect::score);
  suspects_.resize(std::min(count, suspects_.size()));
}

std::vector<Findings::Suspect> SuspectList::most_suspect() && {
  const size_t likely =
      std::ranges::count_if(suspects_, [](const auto& suspect) { return suspect.score > 0.5; });
  keep_first(std::clamp(likely, kFewestListed, kMostListed));
  return std::move(suspects_);
}

}  // namespace gradus
