#pragma once

#include "data/dataset.h"
#include "settings/settings.h"
#include "train/ranks/ranks.h"

namespace gradus {

/// Refuses settings that contradict each other, whatever the data.
void check_settings(const Settings& settings);

/// Reads the data that the settings name, or else takes the caller's.
Dataset open_data(Settings& settings, const Dataset* arrays = nullptr, bool allows_other_classes = false);

/// Works out the settings that follow from the data, and gives the data its classes and validation split.
void resolve(Settings& settings, Dataset& data, const Ranks& ranks = {});

}  // namespace gradus
