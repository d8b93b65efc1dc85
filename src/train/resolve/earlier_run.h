#pragma once

#include "train/resolve/resolve.h"
#include "train/storage/run_files.h"

// Finds the run that a command resumes, even if a default has changed since it began.
namespace gradus {

/// If the folder holds a run that agrees with what the user gave, takes from it what they did not give: what
/// defines the run, its length, and where its data lies. Returns whether so. All ranks must call it together.
bool inherit_settings(const std::string& folder, Settings& settings, const Ranks& ranks);

/// Drops the inherited classes if the data's differ, so that the error says the data has changed.
void forget_classes_if_changed(Settings& settings, const Dataset& data);

/// A hash of all that the user has asked for: the identity settings that they gave, the recipe, the data and
/// the weights.
std::string request_digest(const Settings& settings, const Dataset& data);
/// The folder under runs/ that has that hash, or an empty text.
std::string folder_of_request(const std::string& digest);

Json marker_for(const RunConfig& config, const Dataset& data);
std::string default_folder(const RunConfig& config, const Dataset& data, const Json& marker);

}  // namespace gradus
