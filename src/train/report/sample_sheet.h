#pragma once

#include "data/survey.h"
#include "train/run/experiment.h"

namespace gradus {

/// A PNG file of training examples as the model gets them: a row for each of the first classes. It is empty
/// if all of them are bad.
std::string sample_sheet(const Experiment& experiment, const Survey::Faults& bad_files);

}  // namespace gradus
