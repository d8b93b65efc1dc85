#include "train/probe/regression.h"

#include <cmath>
#include <map>

#include "backends/cpu/backend.h"
#include "base/signals.h"
#include "data/labels.h"
#include "ops/channels.h"
#include "train/probe/lbfgs.h"
#include "train/step/task.h"

namespace gradus {
namespace {

/// The bias is the weight of one more feature, which is always this. So it is penalized 64 times less than
/// the others.
constexpr float kConstantFeature = 8;

}  // namespace

Regression::Regression(const RunConfig& config, const std::vector<float>& class_weights,
                       const Features& training, const Prior& prior, const BackendResources& resources)
    : class_weights_(class_weights),
      training_(training),
      standardizer_(training),
      folds_(assign_folds(training, standardizer_, prior.is_seen)),
      is_learned_(training.size(), true),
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
  const auto vector = [&](const std::vector<float>& values) { return constant(graph_, Tensor::of(values)); };
  const Value x = concatenate({(features_ - vector(standardizer_.mean)) * vector(standardizer_.scale),
                               fill(graph_, {f32, {rows_, 1}}, kConstantFeature)});
  const Value earlier = reshape(matmul(x, constant(graph_, start_)), {rows_, 1, classes_});
  logits_ = reshape(matmul(x, change_), {rows_, kFits, classes_}) + earlier;
  const Value targets = reshape(targets_, {rows_, 1, -1}) * reshape(weights_, {rows_, kFits, 1});
  Value loss =
      sum(Task(config).losses(reshape(logits_, {rows_ * kFits, -1}), reshape(targets, {rows_ * kFits, -1})));
  // Each of several labels is a regression of its own, so their losses add up.
  if (config.is_multi_label()) loss = loss * static_cast<double>(classes_);
  std::vector<float> is_free;
  for (int64_t column = 0; column < kFits * classes_; ++column)
    is_free.push_back(prior.is_fixed[column % classes_] ? 0 : 1);
  gradient_ = grad(loss, change_) * vector(is_free);
}

void Regression::solve(Solution& solution, double inverse_penalty, float tolerance) {
  minimize_convex([&](const Solution& x) { return gradient_at(x, inverse_penalty); }, solution, tolerance);
}

int64_t Regression::learn_from(double share) {
  const std::vector<int32_t> strata = strata_of(training_.split);
  std::map<int32_t, std::vector<int64_t>> classes;
  for (int64_t i = 0; i < training_.size(); ++i) classes[strata[i]].push_back(i);
  for (auto& [stratum, members] : classes) {
    std::ranges::stable_sort(members, {}, [&](int64_t index) { return training_.split.digests[index]; });
    for (size_t rank = 0; rank < members.size(); ++rank)
      is_learned_[members[rank]] = static_cast<double>(rank) < share * static_cast<double>(members.size());
  }
  loaded_ = {};
  return std::ranges::count(is_learned_, true);
}

/// Of the mean loss over the examples, plus the squared change over 2 C examples.
Regression::Solution Regression::gradient_at(const Solution& change, double inverse_penalty) {
  const Tensor fed = Tensor::of(change, change_.shape());
  const auto share = static_cast<float>(1.0 / static_cast<double>(training_.size()));
  Solution total = change;
  for (float& element : total) element *= share / static_cast<float>(inverse_penalty);
  for (int64_t first = 0; first < training_.size(); first += rows_) {
    const Tensor part = compute(gradient_, training_, first, fed);
    const std::span<const float> values = part.values();
    for (size_t i = 0; i < total.size(); ++i) total[i] += share * values[i];
  }
  return total;
}

void Regression::for_each_held_out(const Features& examples, const Solution& solution,
                                   const TakeLogits& take) {
  const Tensor fed = Tensor::of(solution, change_.shape());
  for (int64_t first = 0; first < examples.size(); first += rows_) {
    const Tensor logits = compute(logits_, examples, first, fed);
    for (int64_t i = first; i < std::min(examples.size(), first + rows_); ++i) {
      const int64_t fit = &examples == &training_ ? folds_[i] : kFolds;
      if (!examples.has(i) || (&examples == &training_ && fit == kFolds)) continue;
      take(i, logits.values().subspan(((i - first) * kFits + fit) * classes_, classes_));
    }
  }
}

std::vector<Outcome> Regression::outcomes(const Features& examples, const Solution& solution,
                                          double temperature) {
  std::vector<Outcome> outcomes(examples.size());
  for_each_held_out(examples, solution, [&](int64_t index, std::span<const float> logits) {
    outcomes[index] = Outcome::of(logits, examples.split, index, temperature);
  });
  return outcomes;
}

double Regression::held_out_loss(const Solution& solution) {
  const Split& split = training_.split;
  const bool is_weighted = !class_weights_.empty() && !split.is_multi_label();
  double loss = 0;
  for_each_held_out(training_, solution, [&](int64_t index, std::span<const float> logits) {
    loss += (is_weighted ? class_weights_[split.labels[index]] : 1) * Outcome::of(logits, split, index).loss;
  });
  return loss;
}

ProbeCheckpoint Regression::classifier(const Prior& prior, const Solution& solution) const {
  ProbeCheckpoint head{prior.weight.clone(), prior.bias.clone()};
  for (int64_t k = 0; k < classes_; ++k) {
    const auto change_at = [&](int64_t j) { return solution[(j * kFits + kFolds) * classes_ + k]; };
    double shift = kConstantFeature * change_at(width_ - 1);
    for (int64_t j = 0; j < width_ - 1; ++j) {
      head.weight.values()[j * classes_ + k] += change_at(j) * standardizer_.scale[j];
      shift -= double{change_at(j)} * standardizer_.scale[j] * standardizer_.mean[j];
    }
    head.bias.values()[k] += static_cast<float>(shift);
  }
  return head;
}

/// [width + 1, classes]: the prior's classifier, for standardized features.
Tensor Regression::standardized(const Prior& prior) const {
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

void Regression::load_chunk(const Features& examples, int64_t first) {
  for (const Tensor& tensor : {chunk_.targets, chunk_.weights}) std::ranges::fill(tensor.values(), 0.0F);
  const int64_t columns = chunk_.targets.shape()[1];
  const int64_t count = std::min(rows_, examples.size() - first);
  examples.read(first, chunk_.features.values().first(count * examples.width()));
  for (int64_t i = first; &examples == &training_ && i < first + count; ++i) {
    if (!examples.has(i) || !is_learned_[i]) continue;
    add_target(examples.split, i, class_weights_, 1,
               chunk_.targets.values().subspan((i - first) * columns, columns));
    for (int64_t fit = 0; fit < kFits; ++fit)
      chunk_.weights.values()[(i - first) * kFits + fit] = fit == folds_[i] && fit < kFolds ? 0 : 1;
  }
  loaded_ = {&examples, first};
}

Tensor Regression::compute(Value wanted, const Features& examples, int64_t first, const Tensor& change) {
  if (stop_requested()) throw Stopped();
  if (loaded_ != std::pair(&examples, first)) load_chunk(examples, first);
  return session_.eval(wanted, {{features_, chunk_.features},
                                {targets_, chunk_.targets},
                                {weights_, chunk_.weights},
                                {change_, change}});
}

}  // namespace gradus
