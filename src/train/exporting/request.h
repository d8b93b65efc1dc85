#pragma once

#include "data/dataset.h"
#include "train/storage/saved_model.h"

namespace gradus {

/// What `gradus export` is asked for, in the words of its options.
struct ExportRequest {
  fs::path input;  ///< As the model was named.
  std::string use = kDefaultUse;
  std::optional<std::string> output, format, precision;
  bool is_signed = false;
  const Dataset* arrays = nullptr;  ///< In place of data.source.

  bool is_onnx() const { return format ? format == "onnx" : !output.value_or("").ends_with(".safetensors"); }
  /// Checks it, writes the file, and returns that. Only ONNX reads the settings.
  fs::path carry_out(SavedModel& model, Settings settings) const;
};

}  // namespace gradus
