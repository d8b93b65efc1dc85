#pragma once

#include "data/dataset.h"
#include "settings/run_config.h"
#include "train/storage/saved_model.h"

namespace gradus {

enum class ExportPrecision : uint8_t { fp32, fp16, int8, signed_int8 };

/// For int8 it reads the training data that the settings name, or the arrays.
void export_onnx(const fs::path& path, SavedModel& model, Settings settings, ExportPrecision precision,
                 const Dataset* arrays = nullptr);
/// A session's present weights in fp32. Beside the session, this holds two copies of one tensor at a time.
void export_onnx(const fs::path& path, const RunConfig& config, const std::vector<std::string>& classes,
                 const std::vector<double>& thresholds, const Confidence& confidence, const Graph& graph,
                 Session& session);

/// The model's own tensors, without any training state, in fp32 or fp16.
void export_safetensors(const fs::path& path, SavedModel& model, ExportPrecision precision);

}  // namespace gradus
