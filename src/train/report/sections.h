#pragma once

#include "train/report/history.h"
#include "train/report/review.h"

// The parts of a run's report.
namespace gradus {

/// "87.8%", or a dash.
std::string percent_of(std::optional<double> share);

/// The first screen: whether the model is good, and what to do next. A probe has no history.
Html verdict_section(const Review& review, const History* history);
/// Each class's scores, the confusions, and what each threshold of confidence buys.
Html score_sections(const Review& review);
/// The mistakes, the suspect labels, the outliers and the copies.
Html picture_sections(const Review& review);

}  // namespace gradus
