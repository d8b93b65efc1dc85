#include "train/probe/linear_fit.h"

#include <cmath>

#include "base/messages.h"
#include "train/inference/evaluation.h"
#include "train/inference/familiarity.h"
#include "train/inference/label_scores.h"
#include "train/inference/temperature.h"
#include "train/probe/lbfgs.h"
#include "train/probe/regression.h"
#include "train/probe/suspects.h"
#include "train/step/task.h"

namespace gradus {
namespace {

/// For the gradient, while penalties are compared.
constexpr float kRoughTolerance = 1e-4F;
/// The values of scikit-learn's C that are tried are 10^(k / 2), for k between these.
constexpr int kStrongestPenalty = -6, kWeakestPenalty = 4;
/// It is taken where too few examples can be held out to choose one.
constexpr int kUsualPenalty = -2;
constexpr int64_t kFewestToChoose = 20;
constexpr size_t kMaxOutliers = 12;
constexpr int64_t kFewestToCalibrateAlone = 100;

/// A solved regression, and what is learned from its held-out predictions.
struct Fit {
  /// Each fit starts from the one before. The held-out loss falls and then rises, so the path ends where it
  /// turns.
  void choose_penalty() {
    const bool can_choose = regression.held_out() >= kFewestToChoose;
    Regression::Solution next = regression.zeros();
    double best_loss = INFINITY;
    for (int k = kStrongestPenalty; k <= (can_choose ? kWeakestPenalty : kUsualPenalty); ++k) {
      const double penalty = std::pow(10, k / 2.0);
      show_status(fmt::format("classifier: fitting with C = {:.3g}", penalty));
      regression.solve(next, penalty, kRoughTolerance);
      const double loss = regression.held_out_loss(next);
      if (loss >= best_loss && can_choose) break;
      std::tie(solution, best_loss, inverse_penalty) = std::tie(next, loss, penalty);
    }
    // Few examples can be separated, and then the loss is so flat that a small gradient is still far from its
    // minimum.
    regression.solve(solution, inverse_penalty,
                     std::clamp(1e-9F * static_cast<float>(training.size()), 1e-6F, kRoughTolerance));
  }

  template <class Take>
  void for_each_held_out(const Take& take) {
    for (const Features* features : {&training, &validation}) {
      regression.for_each_held_out(*features, solution, [&](int64_t index, std::span<const float> logits) {
        take(ExampleId{features == &validation, index}, features->split, logits);
      });
    }
  }

  /// The folds' classifiers have learned from fewer pictures than the one that is kept, and from pictures of
  /// the same source as those that they are tested on, so their predictions only make up for a small
  /// validation split.
  std::optional<double> temperature() {
    if (config.is_multi_label()) return std::nullopt;
    const bool uses_folds = validation.size() < kFewestToCalibrateAlone;
    TemperatureFit fit((uses_folds ? training.size() : 0) + validation.size(), config.model.num_classes);
    for_each_held_out([&](const ExampleId& example, const Split& split, std::span<const float> logits) {
      if (example.validates || uses_folds) fit.add(logits, split.labels[example.index]);
    });
    return fit.temperature();
  }

  std::vector<Findings::Suspect> suspects(const ProbeCheckpoint& probe) {
    SuspectList list;
    for_each_held_out([&](const ExampleId& example, const Split& split, std::span<const float> logits) {
      list.add(example, split, Task(config).probabilities(logits, probe.confidence.temperature.value_or(1)),
               probe.thresholds);
    });
    return std::move(list).most_suspect();
  }

  /// Fills in the summary of the features, and the outliers.
  void summarize(ProbeCheckpoint& probe) const {
    static_assert(FeatureClusters::kParts == kFolds);
    const auto part_of = [&](int64_t index) {
      return regression.folds()[index] < kFolds ? regression.folds()[index]
                                                : static_cast<int>(training.split.digests[index] % kFolds);
    };
    FeatureClusters clusters(training.width());
    std::vector<float> row(training.width());
    const int64_t sampled = std::min(training.size(), FeatureClusters::sample_size(training.width()));
    for (int64_t i = 0; i < sampled; ++i) {
      const int64_t index = i * training.size() / sampled;
      training.read(index, row);
      if (training.has(index)) clusters.add(row, part_of(index));
    }
    if (!clusters.fit()) return;
    std::vector<float> distances;
    std::vector<std::pair<float, ExampleId>> farthest;
    for (const Features* features : {&training, &validation}) {
      const bool validates = features == &validation;
      for (int64_t i = 0; i < features->size(); ++i) {
        if (!features->has(i)) continue;
        features->read(i, row);
        distances.push_back(clusters.distance_of(row, validates ? std::nullopt : std::optional(part_of(i))));
        farthest.emplace_back(-distances.back(), ExampleId{validates, i});
        if (farthest.size() <= kMaxOutliers) continue;
        farthest.erase(std::ranges::max_element(farthest));
      }
    }
    probe.confidence.summary = clusters.summary(std::move(distances));
    std::ranges::sort(farthest);
    for (const auto& [negated, example] : farthest) {
      if (-negated > probe.confidence.summary.threshold) probe.findings.outliers.push_back(example);
    }
  }

  /// With all the examples, a half, a quarter and an eighth, while that leaves two of each class. It comes
  /// last, since it changes the solution.
  std::vector<Findings::CurvePoint> curve(const ProbeCheckpoint& probe) {
    constexpr int kHalvings = 3;
    std::vector<Findings::CurvePoint> points;
    for (int halvings = 0; halvings <= kHalvings && regression.held_out() >= kFewestToChoose; ++halvings) {
      const int64_t examples = regression.learn_from(std::exp2(-halvings));
      if (examples < 2 * config.model.num_classes) break;
      show_status("classifier: fitting with fewer pictures");
      if (halvings > 0)
        regression.solve(solution, inverse_penalty, 10 * kRoughTolerance / static_cast<float>(1 << halvings));
      const Scorecard scores(std::vector<std::string>(config.model.num_classes),
                             regression.outcomes(training, solution), training.split, probe.thresholds);
      points.insert(points.begin(), {static_cast<double>(examples) * (kFolds - 1) / kFolds,
                                     scores.mean_average_precision().value_or(scores.accuracy())});
    }
    return points;
  }

  const RunConfig& config;
  const Features &training, &validation;
  Regression& regression;
  Regression::Solution solution;
  double inverse_penalty = 0;
};

}  // namespace

int64_t linear_fit_bytes(int64_t examples, int64_t width, int64_t classes, int threads) {
  constexpr int64_t kBytesPerExample = 160;  // Its row, its outcome, its signature, and lists of indices.
  constexpr int64_t kFits = Regression::kFits;
  const int64_t rows = std::min(examples, Regression::kMaxChunkRows);
  const int64_t floats = (kLbfgsVectors + 6) * width * kFits * classes +
                         rows * (3 * width + (5 * kFits + 2) * classes) +
                         (256 + 2 * std::min(examples, FeatureClusters::sample_size(width))) * width;
  return kBytesPerExample * examples + kElementBytes * floats + threads * (int64_t{1} << 20);
}

ProbeCheckpoint fit_linear(const RunConfig& config, const std::vector<float>& class_weights,
                           const Features& training, const Features& validation, const Prior& prior,
                           const BackendResources& resources) {
  Regression regression(config, class_weights, training, prior, resources);
  Fit fit{config, training, validation, regression};
  fit.choose_penalty();

  ProbeCheckpoint probe = regression.classifier(prior, fit.solution);
  probe.inverse_penalty = fit.inverse_penalty;
  probe.is_cross_validated = validation.size() == 0;
  probe.confidence.temperature = fit.temperature();
  if (config.is_multi_label())
    probe.thresholds = choose_thresholds(regression.outcomes(training, fit.solution), training.split,
                                         config.model.num_classes);
  probe.outcomes = regression.outcomes(probe.is_cross_validated ? training : validation, fit.solution,
                                       probe.confidence.temperature.value_or(1));
  fit.summarize(probe);
  probe.findings.suspects = fit.suspects(probe);
  for (const auto& [a, b] : find_copies(training, regression.standardizer()))
    probe.findings.copies.push_back({{false, a}, {false, b}});
  probe.findings.curve = fit.curve(probe);
  show_status("");
  return probe;
}

}  // namespace gradus
