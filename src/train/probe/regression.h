#pragma once

#include "gradus/session.h"
#include "train/probe/folds.h"
#include "train/probe/linear_fit.h"

namespace gradus {

/// Logistic regression on standardized features. The classifiers of all folds, and the final one on all
/// examples, lie side by side in one matrix. They are solved as one problem, so each pass over the features
/// serves them all.
class Regression {
 public:
  static constexpr int64_t kFits = kFolds + 1;
  static constexpr int64_t kMaxChunkRows = 1024;
  /// What the classifiers differ by from the prior.
  using Solution = std::vector<float>;
  using TakeLogits = std::function<void(int64_t index, std::span<const float> logits)>;

  Regression(const RunConfig& config, const std::vector<float>& class_weights, const Features& training,
             const Prior& prior, const BackendResources& resources);

  const Standardizer& standardizer() const { return standardizer_; }
  /// As assign_folds gives them.
  const std::vector<int8_t>& folds() const { return folds_; }
  int64_t held_out() const { return std::ssize(folds_) - std::ranges::count(folds_, kFolds); }

  Solution zeros() const { return Solution(element_count(change_.shape())); }
  /// Goes on from the solution, for scikit-learn's C.
  void solve(Solution& solution, double inverse_penalty, float tolerance);
  /// From now on the fits learn from only this share of each class. Returns how many examples that is.
  int64_t learn_from(double share);

  /// Training examples get the logits of the fit that holds them out, if one does, and others those of the
  /// final one.
  void for_each_held_out(const Features& examples, const Solution& solution, const TakeLogits& take);
  std::vector<Outcome> outcomes(const Features& examples, const Solution& solution, double temperature = 1);
  double held_out_loss(const Solution& solution);
  /// The final classifier, for features as the network gives them.
  ProbeCheckpoint classifier(const Prior& prior, const Solution& solution) const;

 private:
  /// The examples that are computed at once. Rows beyond the last example, and those of bad files, count for
  /// nothing.
  struct Chunk {
    Tensor features;  ///< [rows, features], as the network gives them.
    Tensor targets;   ///< As in a Batch.
    Tensor weights;   ///< [rows, kFits]: 1 where a fit learns from the example, and else 0.
  };

  Solution gradient_at(const Solution& change, double inverse_penalty);
  Tensor standardized(const Prior& prior) const;
  void load_chunk(const Features& examples, int64_t first);
  Tensor compute(Value wanted, const Features& examples, int64_t first, const Tensor& change);

  const std::vector<float>& class_weights_;
  const Features& training_;
  Standardizer standardizer_;
  std::vector<int8_t> folds_;
  std::vector<bool> is_learned_;
  int64_t classes_, width_, rows_;
  Chunk chunk_;
  std::pair<const Features*, int64_t> loaded_;
  Graph graph_;
  Value features_, targets_, weights_, change_, logits_, gradient_;
  Tensor start_;
  Session session_;
};

}  // namespace gradus
