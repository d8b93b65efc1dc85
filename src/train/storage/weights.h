#pragma once

#include <set>

#include "formats/safetensors.h"
#include "gradus/session.h"
#include "train/storage/model_file.h"

// Weights in files have PyTorch's layouts: convolutions are [out, in, height, width] and dense layers
// [out, in]. In the graph they are [height, width, in, out] and [in, out]. So is state of their shape.
// Variables pass between a session and a file one at a time.
namespace gradus {

bool is_finite(const Tensor& tensor);
Shape file_shape(const Shape& s);
/// From a file's layout to the graph's.
Tensor in_graph_layout(const Tensor& stored);
Tensor in_file_layout(const Tensor& tensor);

/// Reads the variable from the tensor of that name. Refuses one that is missing, misshapen or not finite.
void load_variable(SafetensorsFile& file, const std::string& name, Variable variable, Session& session);
/// The same, for a tensor of this type in the graph's layout.
Tensor read_weight(SafetensorsFile& file, const std::string& name, const TensorType& type);

/// Which of a checkpoint's two sets of weights to read. Other files have only one.
enum class WeightSet : uint8_t { stored, result };

/// Also refuses a file with a tensor that is neither a weight nor training state.
void load_weights(ModelFile& file, const std::vector<Variable>& weights, Session& session,
                  WeightSet set = WeightSet::stored, const std::set<std::string>& left_out = {});

/// Fails, and leaves no file, if a variable is not finite.
void save_variables(const fs::path& path, const std::vector<Variable>& variables, Session& session,
                    const Metadata& metadata, Checksum checksum);

}  // namespace gradus
