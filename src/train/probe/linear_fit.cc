// The classifiers of all folds, and the final one on all examples, lie side by side in one matrix. They are
// solved as one problem, so each pass over the features serves them all.

#include "train/probe/linear_fit.h"

#include <cmath>

#include "backends/cpu/backend.h"
#include "base/messages.h"
#include "base/signals.h"
#include "data/labels.h"
#include "ops/channels.h"
#include "train/inference/label_scores.h"
#include "train/probe/folds.h"
#include "train/probe/lbfgs.h"
#include "train/step/task.h"

namespace gradus {
namespace {

constexpr int64_t kFits = kFolds + 1;
constexpr int64_t kMaxChunkRows = 1024;
/// The bias is the weight of one more feature, which is always this. So it is penalized 64 times less than
/// the others.
constexpr float kConstantFeature = 8;
/// For the gradient, while penalties are compared.
constexpr float kRoughTolerance = 1e-4F;
/// The values of scikit-learn's C that are tried are 10^(k / 2), for k between these.
constexpr int kStrongestPenalty = -6, kWeakestPenalty = 4;
/// It is taken where too few examples can be held out to choose one.
constexpr int kUsualPenalty = -2;
constexpr int64_t kFewestToChoose = 20;

/// The examples that are computed at once. Rows beyond the last example, and those of bad files, count for
/// nothing.
struct Chunk {
  Tensor features;  ///< [rows, features], as the network gives them.
  Tensor targets;   ///< As in a Batch.
  Tensor weights;   ///< [rows, kFits]: 1 where a fit learns from the example, and else 0.
};

class Regression {
 public:
  Regression(const RunConfig& config, const std::vector<float>& class_weights, const Features& training,
             const Prior& prior, const BackendResources& resources)
      : class_weights_(class_weights),
        training_(training),
        standardizer_(training),
        folds_(assign_folds(training, standardizer_, prior.is_seen)),
        classes_(config.model.num_classes),
        width_(training.width() + 1),
        rows_(ceil_div(training.size(), ceil_div(training.size(), kMaxChunkRows))),
        chunk_{Tensor({f32, {rows_, width_ - 1}}), Tensor({f32, {rows_, config.target_width()}}),
               Tensor({f32, {rows_, kFits}})},
        features_(graph_.placeholder("features", chunk_.features.type())),
        targets_(graph_.placeholder("targets", chunk_.targets.type())),
        weights_(graph_.placeholder("weights", chunk_.weights.type())),
        change_(graph_.placeholder("change", {f32, {width_, kFits * classes_}})),
        start_(standardized(prior)),
        session_(graph_, cpu_backend_on(resources)) {
    const auto vector = [&](const std::vector<float>& values) {
      return constant(graph_, Tensor::of(values));
    };
    const Value x = concatenate({(features_ - vector(standardizer_.mean)) * vector(standardizer_.scale),
                                 fill(graph_, {f32, {rows_, 1}}, kConstantFeature)});
    const Value earlier = reshape(matmul(x, constant(graph_, start_)), {rows_, 1, classes_});
    logits_ = reshape(matmul(x, change_), {rows_, kFits, classes_}) + earlier;
    const Value targets = reshape(targets_, {rows_, 1, -1}) * reshape(weights_, {rows_, kFits, 1});
    Value loss = sum(
        Task(config).losses(reshape(logits_, {rows_ * kFits, -1}), reshape(targets, {rows_ * kFits, -1})));
    // Each of several labels is a regression of its own, so their losses add up.
    if (config.is_multi_label()) loss = loss * static_cast<double>(classes_);
    std::vector<float> is_free;
    for (int64_t column = 0; column < kFits * classes_; ++column)
      is_free.push_back(prior.is_fixed[column % classes_] ? 0 : 1);
    gradient_ = grad(loss, change_) * vector(is_free);
  }

  bool can_choose() const {
    return std::ssize(folds_) - std::ranges::count(folds_, kFolds) >= kFewestToChoose;
  }

  /// The solution is what the classifiers differ by from the prior.
  std::vector<float> zeros() const { return std::vector<float>(element_count(change_.shape())); }

  /// Of the mean loss over the examples, plus the squared change over 2 C examples.
  std::vector<float> gradient_at(const std::vector<float>& change, double inverse_penalty) {
    const Tensor fed = Tensor::of(change, change_.shape());
    const auto share = static_cast<float>(1.0 / static_cast<double>(training_.size()));
    std::vector<float> total = change;
    for (float& element : total) element *= share / static_cast<float>(inverse_penalty);
    for (int64_t first = 0; first < training_.size(); first += rows_) {
      const Tensor part = compute(gradient_, training_, first, fed);
      const std::span<const float> values = part.values();
      for (size_t i = 0; i < total.size(); ++i) total[i] += share * values[i];
    }
    return total;
  }

  /// Training examples are scored by the fit that holds them out, and others by the final one.
  std::vector<Outcome> outcomes(const Features& examples, const std::vector<float>& change) {
    const Tensor fed = Tensor::of(change, change_.shape());
    std::vector<Outcome> outcomes(examples.size());
    for (int64_t first = 0; first < examples.size(); first += rows_) {
      const Tensor logits = compute(logits_, examples, first, fed);
      for (int64_t i = first; i < std::min(examples.size(), first + rows_); ++i) {
        const int64_t fit = &examples == &training_ ? folds_[i] : kFolds;
        if (!examples.has(i) || (&examples == &training_ && fit == kFolds)) continue;
        outcomes[i] = Outcome::of(logits.values().subspan(((i - first) * kFits + fit) * classes_, classes_),
                                  examples.split, i);
      }
    }
    return outcomes;
  }

  double held_out_loss(const std::vector<float>& change) {
    double loss = 0;
    const bool is_weighted = !class_weights_.empty() && !training_.split.is_multi_label();
    for (int64_t i = 0; const Outcome& outcome : outcomes(training_, change))
      loss += (is_weighted ? class_weights_[training_.split.labels[i++]] : 1) * outcome.loss;
    return loss;
  }

  /// The final classifier, for features as the network gives them.
  ProbeCheckpoint classifier(const Prior& prior, const std::vector<float>& change) const {
    ProbeCheckpoint head{prior.weight.clone(), prior.bias.clone()};
    for (int64_t k = 0; k < classes_; ++k) {
      const auto change_at = [&](int64_t j) { return change[(j * kFits + kFolds) * classes_ + k]; };
      double shift = kConstantFeature * change_at(width_ - 1);
      for (int64_t j = 0; j < width_ - 1; ++j) {
        head.weight.values()[j * classes_ + k] += change_at(j) * standardizer_.scale[j];
        shift -= double{change_at(j)} * standardizer_.scale[j] * standardizer_.mean[j];
      }
      head.bias.values()[k] += static_cast<float>(shift);
    }
    return head;
  }

 private:
  /// [width + 1, classes]: the prior's classifier, for standardized features.
  Tensor standardized(const Prior& prior) const {
    const Tensor start({f32, {width_, classes_}});
    for (int64_t k = 0; k < classes_; ++k) {
      double bias = prior.bias.values()[k];
      for (int64_t j = 0; j < width_ - 1; ++j) {
        const float weight = prior.weight.values()[j * classes_ + k];
        if (standardizer_.scale[j] > 0) start.values()[j * classes_ + k] = weight / standardizer_.scale[j];
        bias += double{weight} * standardizer_.mean[j];
      }
      start.values()[(width_ - 1) * classes_ + k] = static_cast<float>(bias / kConstantFeature);
    }
    return start;
  }

  void load_chunk(const Features& examples, int64_t first) {
    for (const Tensor& tensor : {chunk_.targets, chunk_.weights}) std::ranges::fill(tensor.values(), 0.0F);
    const int64_t columns = chunk_.targets.shape()[1];
    const int64_t count = std::min(rows_, examples.size() - first);
    examples.read(first, chunk_.features.values().first(count * examples.width()));
    for (int64_t i = first; i < first + count; ++i) {
      if (!examples.has(i)) continue;
      add_target(examples.split, i, class_weights_, 1,
                 chunk_.targets.values().subspan((i - first) * columns, columns));
      for (int64_t fit = 0; &examples == &training_ && fit < kFits; ++fit)
        chunk_.weights.values()[(i - first) * kFits + fit] = fit == folds_[i] && fit < kFolds ? 0 : 1;
    }
    loaded_ = {&examples, first};
  }

  Tensor compute(Value wanted, const Features& examples, int64_t first, const Tensor& change) {
    if (stop_requested()) throw Stopped();
    if (loaded_ != std::pair(&examples, first)) load_chunk(examples, first);
    return session_.eval(wanted, {{features_, chunk_.features},
                                  {targets_, chunk_.targets},
                                  {weights_, chunk_.weights},
                                  {change_, change}});
  }

  const std::vector<float>& class_weights_;
  const Features& training_;
  Standardizer standardizer_;
  std::vector<int8_t> folds_;
  int64_t classes_, width_, rows_;
  Chunk chunk_;
  std::pair<const Features*, int64_t> loaded_;
  Graph graph_;
  Value features_, targets_, weights_, change_, logits_, gradient_;
  Tensor start_;
  Session session_;
};

}  // namespace

int64_t linear_fit_bytes(int64_t examples, int64_t width, int64_t classes, int threads) {
  constexpr int64_t kBytesPerExample = 160;  // Its row, its outcome, its signature, and lists of indices.
  const int64_t rows = std::min(examples, kMaxChunkRows);
  const int64_t floats = (kLbfgsVectors + 6) * width * kFits * classes +
                         rows * (3 * width + (5 * kFits + 2) * classes) + 256 * width;
  return kBytesPerExample * examples + kElementBytes * floats + threads * (int64_t{1} << 20);
}

ProbeCheckpoint fit_linear(const RunConfig& config, const std::vector<float>& class_weights,
                           const Features& training, const Features& validation, const Prior& prior,
                           const BackendResources& resources) {
  Regression regression(config, class_weights, training, prior, resources);
  const auto solve = [&](std::vector<float>& start, double inverse_penalty, float tolerance) {
    minimize_convex([&](const std::vector<float>& x) { return regression.gradient_at(x, inverse_penalty); },
                    start, tolerance);
  };
  std::vector<float> change = regression.zeros();
  std::vector<float> best;
  double best_loss = INFINITY;
  double best_penalty = 0;
  // Each fit starts from the one before. The held-out loss falls and then rises, so the path ends where it
  // turns.
  for (int k = kStrongestPenalty; k <= (regression.can_choose() ? kWeakestPenalty : kUsualPenalty); ++k) {
    const double inverse_penalty = std::pow(10, k / 2.0);
    show_status(fmt::format("classifier: fitting with C = {:.3g}", inverse_penalty));
    solve(change, inverse_penalty, kRoughTolerance);
    const double loss = regression.held_out_loss(change);
    if (loss >= best_loss && regression.can_choose()) break;
    std::tie(best, best_loss, best_penalty) = std::tie(change, loss, inverse_penalty);
  }
  // Few examples can be separated, and then the loss is so flat that a small gradient is still far from its
  // minimum.
  solve(best, best_penalty, std::clamp(1e-9F * static_cast<float>(training.size()), 1e-6F, kRoughTolerance));
  show_status("");

  ProbeCheckpoint probe = regression.classifier(prior, best);
  probe.inverse_penalty = best_penalty;
  probe.is_cross_validated = validation.size() == 0;
  probe.outcomes = regression.outcomes(probe.is_cross_validated ? training : validation, best);
  if (config.is_multi_label())
    probe.thresholds =
        choose_thresholds(regression.outcomes(training, best), training.split, config.model.num_classes);
  return probe;
}

}  // namespace gradus
