#pragma once

#include "models/census.h"
#include "train/resolve/resolve.h"

// The steps that the functions of resolve.h share. Each fills in settings that are still open.
namespace gradus {

/// The settings that say where a run's data lies, and how it is stored.
inline constexpr auto kDataPlaceSettings = std::to_array<std::string_view>(
    {"data.source", "data.root", "data.download_dir", "data.encoding", "data.ignore", "data.labels",
     "data.file_column", "data.label_column", "data.split_column"});

/// Reads the data that the settings name, or else takes the caller's.
Dataset open_data(Settings& settings, const Dataset* arrays = nullptr, bool allows_other_classes = false);

/// The recipe that the settings name, or what `auto` stands for with them and this data.
std::string chosen_recipe(const Settings& settings, const Dataset& data);
/// For a new run: settles the range of its pixels, the recipe and its weights, and takes their defaults.
/// Weights that describe themselves bring a model and its transforms.
void begin_recipe(Settings& settings, const Dataset& data);
void apply_probe_recipe(Settings& settings);
/// For a model that has been named.
void apply_fine_tuning_recipe(Settings& settings);
/// For a model that has been named and takes this [H, W, C]. Settings that choose anything of the optimizer
/// or the schedule stay as they are, as do those of an earlier run.
void apply_scratch_recipe(Settings& settings, const Dataset& data, const Shape& image);
/// An estimate of the work of making an update orthogonal, divided among its examples.
double muon_flops_per_example(const RunConfig& config, const Census& census, int64_t newton_schulz_steps);
/// Also refuses the settings that a search cannot have.
void apply_search_recipe(Settings& settings);
/// Gives the optimizer its own defaults.
void resolve_optimizer(Settings& settings);
/// Gives model.dropout the model's own rate, and model.drop_path too where that is not 0.
void fill_in_model_rates(Settings& settings);
/// Replaces `auto` in the device and the precision, and a num_devices of 0, with what they stand for here.
void resolve_device(Settings& settings, const Ranks& ranks);

/// Works out all that is left, and gives the data its classes and validation split.
RunConfig resolve_remaining(Settings settings, Dataset& data, const Ranks& ranks = {});

/// For a command that takes a MODEL.
void refuse_other_weights(const Settings& settings);

}  // namespace gradus
