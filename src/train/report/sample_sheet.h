#pragma once

#include "data/loader.h"
#include "data/survey.h"
#include "settings/run_config.h"

namespace gradus {

/// A PNG file of training examples as the model gets them: a row for each of the first classes. It is empty
/// if all of them are bad.
std::string sample_sheet(const RunConfig& config, const Dataset& data, const Loader& training,
                         ThreadPool& pool, const Survey::Faults& bad_files);

}  // namespace gradus
