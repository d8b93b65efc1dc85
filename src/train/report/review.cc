#include "train/report/review.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "train/inference/evidence.h"
#include "train/inference/label_scores.h"
#include "train/inference/preprocessing.h"
#include "train/report/heat_map.h"
#include "train/step/batches.h"

namespace gradus {
namespace {

constexpr size_t kMaxMistakes = 24, kMaxSuspects = 12, kMaxCopies = 6;
/// A suspect's score. Below it, most are pictures that are merely hard.
constexpr double kDisputedAbove = 0.9;

/// Loads single pictures as the model sees them.
class Gallery {
 public:
  explicit Gallery(const Result& result)
      : result_(result), preprocessing_(result.config, result.config.image[2]) {}

  /// With the evidence for a class, if one is given.
  Exhibit exhibit(const ExampleId& example, std::optional<int32_t> evidence_for = {}) {
    const Split& split = example.split_in(result_.data);
    Loader::Options options = validation_batches(result_.config);
    options.on_bad_file = [](int64_t, const Error&) {};
    options.shape = result_.config.image;
    Split one = subset(split, {example.index});
    one.digests.clear();  // A picture that has gone is not waited for.
    Loader loader(std::move(one), result_.data.image, std::move(options), result_.pool);
    const Tensor& images = loader.load(0, 0, 1).images;
    Exhibit shown{.place = split.name_of(example.index),
                  .label = names_of_labels(split.labels_of(example.index), result_.data),
                  .picture = Thumbnail(images, 0, preprocessing_.normalization)};
    if (!evidence_for) return shown;
    if (!map_) map_.emplace(result_.config, result_.images);
    shown.evidence = with_evidence(shown.picture, map_->of(result_.session, images, 0, *evidence_for));
    return shown;
  }

 private:
  const Result& result_;
  Preprocessing preprocessing_;
  std::optional<EvidenceMap> map_;
};

/// With several labels, the one that was found wrongly with the highest logit, or else one that was missed.
int32_t label_at_fault(const Outcome& outcome, const std::vector<int32_t>& found,
                       std::span<const int32_t> labels) {
  std::vector<int32_t> wrong;
  std::ranges::set_difference(found, labels, std::back_inserter(wrong));
  if (wrong.empty()) std::ranges::set_difference(labels, found, std::back_inserter(wrong));
  return outcome.logits.empty()
             ? wrong[0]
             : std::ranges::max(wrong, {}, [&](int32_t label) { return outcome.logits[label]; });
}

std::vector<Exhibit> worst_mistakes(const Result& result, const Split& split, Gallery& gallery) {
  const std::vector<Outcome>& outcomes = result.outcomes;
  const auto found_in = [&](int64_t index) {
    return split.is_multi_label() ? labels_found(outcomes[index], result.thresholds)
                                  : std::vector{outcomes[index].predicted};
  };
  std::vector<int64_t> wrong;
  for (int64_t i = 0; i < std::ssize(outcomes); ++i) {
    if (outcomes[i].is_scored() && !std::ranges::equal(found_in(i), split.labels_of(i)) &&
        !std::isnan(outcomes[i].loss))
      wrong.push_back(i);
  }
  std::ranges::stable_sort(wrong, std::greater(), [&](int64_t index) { return outcomes[index].loss; });
  wrong.resize(std::min(wrong.size(), kMaxMistakes));
  std::vector<Exhibit> mistakes;
  for (const int64_t index : wrong) {
    const Outcome& outcome = outcomes[index];
    Exhibit& mistake = mistakes.emplace_back(
        gallery.exhibit({!result.is_cross_validated, index},
                        label_at_fault(outcome, found_in(index), split.labels_of(index))));
    mistake.other = names_of_labels(found_in(index), result.data);
    if (outcome.probability > 0) mistake.probability = outcome.probability;
  }
  return mistakes;
}

/// Files with the same content and different labels, and the near-copies that a probe has found.
std::set<std::pair<ExampleId, ExampleId>> conflicting_copies(const Result& result) {
  std::vector<std::pair<uint64_t, ExampleId>> examples;
  for (const bool validates : {false, true}) {
    const Split& split = validates ? result.data.validation : result.data.train;
    for (int64_t i = 0; i < std::ssize(split.digests); ++i) {
      if (split.digests[i] != 0) examples.emplace_back(split.digests[i], ExampleId{validates, i});
    }
  }
  std::ranges::sort(examples);
  std::set copies(result.findings.copies.begin(), result.findings.copies.end());
  const auto label_of = [&](const ExampleId& example) {
    return example.split_in(result.data).labels[example.index];
  };
  for (size_t i = 1; i < examples.size(); ++i) {
    if (examples[i - 1].first == examples[i].first &&
        label_of(examples[i - 1].second) != label_of(examples[i].second))
      copies.emplace(examples[i - 1].second, examples[i].second);
  }
  return copies;
}

}  // namespace

Review::Review(const Result& reviewed, Scorecard scorecard) : result(reviewed), scores(std::move(scorecard)) {
  Gallery gallery(result);
  mistakes = worst_mistakes(result, result.scored(), gallery);
  for (const auto& [example, suggested, score] : result.findings.suspects) {
    if (score <= kDisputedAbove) break;
    if (++likely_wrong > int64_t{kMaxSuspects}) continue;
    Exhibit& suspect = suspects.emplace_back(gallery.exhibit(example));
    suspect.other = names_of_labels(suggested, result.data);
    suspect.probability = score;
  }
  for (const ExampleId& example : result.findings.outliers) outliers.push_back(gallery.exhibit(example));
  for (const auto& [a, b] : conflicting_copies(result)) {
    if (++all_copies <= int64_t{kMaxCopies}) copies.emplace_back(gallery.exhibit(a), gallery.exhibit(b));
  }
}

std::string names_of_labels(std::span<const int32_t> labels, const Dataset& data,
                            std::string_view separator) {
  std::vector<std::string> names;
  for (const int32_t label : labels) names.push_back(data.classes[label]);
  return names.empty() && separator == ", " ? "no label" : join(names, separator);
}

}  // namespace gradus
