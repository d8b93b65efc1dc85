#pragma once

#include <map>

#include "data/dataset.h"
#include "train/inference/proportion.h"
#include "train/inference/reliability.h"
#include "train/ranks/ranks.h"
#include "train/storage/outcomes.h"
#include "train/storage/saved_model.h"

namespace gradus {

/// How a model did on some images.
struct Scorecard {
  struct Class {
    /// Nothing where the class was never predicted, or has no examples.
    std::optional<Estimated> precision() const;
    std::optional<Estimated> recall() const;
    std::optional<double> f1() const;

    std::string name;
    int64_t examples = 0;
    int64_t predicted = 0;
    int64_t correct = 0;
    // With several labels.
    std::optional<double> average_precision;
    double threshold = 0;
  };

  explicit Scorecard(const std::vector<std::string>& names);

  /// Of the examples that are scored, with their mean cross-entropy as the loss. Only several labels have
  /// thresholds.
  Scorecard(const std::vector<std::string>& names, const std::vector<Outcome>& outcomes, const Split& split,
            const std::vector<double>& thresholds);

  void count(const Outcome& outcome, int32_t label);
  /// Adds what the other ranks have counted.
  void join(const Ranks& ranks);
  /// With several labels, the share of the images that get exactly theirs.
  double accuracy() const;
  /// The mean recall of the classes that have examples. Nothing with several labels.
  std::optional<Estimated> balanced_accuracy() const;
  /// Whether one of those has over half as many again as another, so that the two accuracies can differ much.
  bool is_uneven() const;
  /// "158 right; 95% interval 82.2 to 91.8", and the balanced accuracy if the classes are uneven.
  std::string certainty_in_words() const;
  /// Over the labels that have examples. Nothing for one class a picture.
  std::optional<double> mean_average_precision() const;
  /// "accuracy: 93.50", or with several labels their mean average precision and that.
  std::string in_words() const;
  /// The scores of each class, for a log or for `eval`.
  Json classes_as_json() const;
  /// Nothing with several labels, or with fewer than five classes.
  std::optional<Estimated> top5_accuracy() const;
  /// Says which classes have had no example, if any.
  std::optional<std::string> unscored_classes() const;
  /// How many examples of one class were taken for another.
  int64_t confused(int32_t label, int32_t predicted) const;
  std::vector<int64_t> confusion_row(int32_t label) const;

  std::string data;
  bool is_multi_label = false;
  bool is_augmented = false;  ///< Whether the model answered with test-time augmentation.
  int64_t examples = 0;
  int64_t correct = 0;
  int64_t in_top5 = 0;
  double loss = 0;
  std::vector<Class> classes;
  std::map<std::pair<int32_t, int32_t>, int64_t> confusion;  ///< By label and prediction, without the zeros.
  Reliability reliability;                                   ///< Empty with several labels.
  std::optional<double> temperature;                         ///< `evaluate` sets it.
  std::vector<std::string> notes;

 private:
  void add(int32_t label, int32_t predicted, int64_t count);
  void count_labels(std::span<const int32_t> found, std::span<const int32_t> labels);
};

/// As NAME and NAME_interval, which are null without a share.
void add_estimate(Json& fields, const std::string& name, const std::optional<Estimated>& share);

inline constexpr int32_t kWidestJsonMatrix = 2000;  ///< In classes.
/// What `eval --json` prints.
Json scores_as_json(const Scorecard& result, const std::string& model);

/// Each rank takes a part of the images, and all get the result.
Scorecard evaluate(SavedModel& model, Settings settings, const Ranks& ranks = {},
                   const Dataset* arrays = nullptr);

}  // namespace gradus
