#pragma once

#include "train/run/experiment.h"

// Giving a run's result batch-norm statistics that fit its weights.
namespace gradus {

/// Whether the result at this step has statistics of its own.
bool has_measured_statistics(const Experiment& run);

/// A validation and the end of a run take a full sample. A checkpoint between them must not keep a signal
/// waiting.
enum class SampleSize : uint8_t { small, full };

/// Brings the result's statistics up to the present step, on this rank. A signal cuts a full sample short,
/// and they then stay as they were.
void fit_statistics(Experiment& run, SampleSize size);

/// Whether the present weights still give finite logits in training. It compiles a program of its own.
bool trains_soundly(Experiment& run);

}  // namespace gradus
