#pragma once

#include "base/thread_pool.h"
#include "train/inference/evaluation.h"
#include "train/report/thumbnail.h"

namespace gradus {

/// A run's result, in a session, with what is known of it.
struct Result {
  const Split& scored() const { return is_cross_validated ? data.train : data.validation; }

  const RunConfig& config;
  const Dataset& data;
  const std::vector<Variable>& weights;
  Value images;
  Session& session;
  ThreadPool& pool;
  int64_t step = 0;
  bool is_probe = false;
  std::string name;  ///< Such as "the last weights (epoch 5, step 80)".
  std::vector<double> thresholds;
  Confidence confidence;
  std::vector<Outcome> outcomes;  ///< Of the validation split, or of the training split in cross-validation.
  bool is_cross_validated = false;
  Findings findings;
};

/// A picture in the report.
struct Exhibit {
  std::string place;
  std::string label, other;           ///< Its label, and what it was taken for. Each may list several.
  std::optional<double> probability;  ///< Of the other.
  Thumbnail picture;
  std::optional<Thumbnail> evidence;  ///< For the other.
};

/// How a result did, with the pictures that show it.
struct Review {
  Review(const Result& reviewed, Scorecard scorecard);

  const Result& result;
  Scorecard scores;
  std::vector<Exhibit> mistakes;  ///< The greatest loss first.
  std::vector<Exhibit> suspects, outliers;
  int64_t likely_wrong = 0;  ///< The suspects whose label is more likely wrong than right.
  std::vector<std::pair<Exhibit, Exhibit>> copies;
  int64_t all_copies = 0;
};

/// Such as "rust, scab", or "no label".
std::string names_of_labels(std::span<const int32_t> labels, const Dataset& data,
                            std::string_view separator = ", ");

}  // namespace gradus
