#include "train/exporting/export.h"

#include <fmt/ranges.h>
#include <algorithm>
#include <cmath>

#include "base/messages.h"
#include "base/shape.h"
#include "base/signals.h"
#include "base/table.h"
#include "base/text.h"
#include "data/sources/downloads.h"
#include "data/sources/tfds_names.h"
#include "formats/onnx/fp16.h"
#include "train/exporting/quantization.h"
#include "train/inference/preprocessing.h"
#include "train/resolve/resolve.h"
#include "train/setup/pretrained.h"
#include "train/storage/weights.h"

namespace gradus {
namespace {

/// With the fewest digits that give the same floats.
std::string as_json(const std::vector<float>& numbers) {
  return fmt::format("[{}]", fmt::join(numbers, ","));
}

/// The weights are the session's variables of the same names, which lie in `holder`.
onnx::Model described_model(const RunConfig& config, const std::vector<std::string>& classes,
                            const std::vector<double>& thresholds, const Confidence& confidence,
                            const InferenceModel& network, const Graph& holder, Session& session) {
  const Value images = network.images;
  const int64_t channels = images.dim(3);
  const Preprocessing preprocessing(config, channels);
  const Value logits =
      confidence.temperature ? network.logits * (1 / *confidence.temperature) : network.logits;
  const Value unfamiliarity = network.unfamiliarity(confidence.summary);
  onnx::Model model = onnx::translate(
      images, logits, preprocessing.normalization,
      [holder, &session](const std::string& name) {
        const std::optional<Variable> variable = holder.find_variable(name);
        if (!variable) throw std::logic_error(fmt::format("the session has no variable \"{}\"", name));
        return session.read(*variable);
      },
      unfamiliarity);
  model.name = config.model.name;
  const char* unusual_channels = channels == 1 ? "grey" : "as in training";
  model.metadata = {{"classes", Json(classes).dump()},
                    {"output", "logits"},
                    {"input_size", Json{images.dim(1), images.dim(2)}.dump()},
                    {"layout", "NCHW"},
                    {"channel_order", channels == 3 ? "RGB" : unusual_channels},
                    {"range", "[0,1]"},
                    {"background", "white"},
                    {"preprocessing", preprocessing.steps.dump()},
                    {"mean", as_json(preprocessing.normalization.mean)},
                    {"std", as_json(preprocessing.normalization.deviation)},
                    {"normalization_applied", "true"}};
  const auto add = [&](const char* key, const std::string& value) {
    model.metadata.insert(model.metadata.end(), {key, value});
  };
  if (confidence.temperature) {
    add("temperature", fmt::to_string(*confidence.temperature));
    add("temperature_applied", "true");
  }
  if (unfamiliarity) add("unfamiliar_above", "1");
  if (!config.data.pixel_range.empty()) add("pixel_range", Json(config.data.pixel_range).dump());
  if (config.is_multi_label()) {
    add("task", "multi_label");
    add("activation", "sigmoid");
    add(kThresholds, Json(thresholds).dump());
  }
  return model;
}

void save(const fs::path& path, const onnx::Model& model) {
  const DeferredSignals deferred;  // So that a stop removes the partial file.
  make_writable_folder(path.parent_path() / ".");
  onnx::write(path, model);
}

void export_int8(const fs::path& path, SavedModel& saved, Settings settings, onnx::Element element,
                 const Dataset* arrays) {
  const std::string source = RunConfig(settings).data.source;
  if (arrays == nullptr && !path_exists(source) && source != "shapes" && !is_tfds_name(source) &&
      find_named(named_downloads(), source) == nullptr) {
    throw error(source, "is not here, and int8 is calibrated on the training data")
        .fix("give its place, as in `gradus export MODEL DATA --precision int8`");
  }
  const auto [config, data, marker, outcomes] =
      resolve_training_data(saved.file, std::move(settings), arrays);
  InferenceModel network(config);
  network.load(saved);
  onnx::Model model = described_model(config, data.classes, saved.file.thresholds(config), saved.confidence(),
                                      network, network.graph, network.session());
  int64_t in_fp32 = 0;
  for (const auto& [name, constant] : model.constants)
    in_fp32 += kElementBytes * element_count(constant.shape);
  quantize(model, element, network, saved, config, data);
  save(path, model);
  const auto bytes = static_cast<double>(fs::file_size(path));
  print_line(fmt::format("size: {:.1f} MiB, {:.2f} of fp32's", bytes / (1 << 20),
                         bytes / static_cast<double>(in_fp32)));
}

}  // namespace

void export_onnx(const fs::path& path, SavedModel& model, Settings settings, ExportPrecision precision,
                 const Dataset* arrays) {
  const RunConfig config = resolve_inference(model.file, std::move(settings));
  if (precision == ExportPrecision::int8)
    return export_int8(path, model, config.settings, onnx::Element::uint8, arrays);
  if (precision == ExportPrecision::signed_int8)
    return export_int8(path, model, config.settings, onnx::Element::int8, arrays);
  const InferenceModel network(config);
  Session session(network.graph, cpu_backend({.threads = 1}));
  load_saved(model, config, weights_of(network.scope), session);
  onnx::Model described =
      described_model(config, classes_of(model.file, config), model.file.thresholds(config),
                      model.confidence(), network, network.graph, session);
  if (precision == ExportPrecision::fp16) onnx::to_fp16(described);
  save(path, described);
}

void export_onnx(const fs::path& path, const RunConfig& config, const std::vector<std::string>& classes,
                 const std::vector<double>& thresholds, const Confidence& confidence, const Graph& graph,
                 Session& session) {
  onnx::write(
      path, described_model(config, classes, thresholds, confidence, InferenceModel(config), graph, session));
}

void export_safetensors(const fs::path& path, SavedModel& model, ExportPrecision precision) {
  ModelFile& file = model.file;
  const bool halves = precision == ExportPrecision::fp16;
  const auto checked_numbers = [&](const std::string& name) {
    std::vector<double> numbers(element_count(file.entries().at(name).shape));
    if (!file.add_to(numbers, name))
      throw error(file.path().string(), "\"{}\" holds NaN or infinity", name).fix("use earlier weights");
    if (halves && std::ranges::any_of(numbers, [](double x) { return std::abs(x) > onnx::kLargestFp16; }))
      throw error("--precision", "\"{}\" holds a number beyond the 65504 of fp16", name)
          .fix("export in fp32");
    return numbers;
  };
  std::vector<StoredTensor> tensors;
  for (const auto& named : file.entries()) {
    const std::string& name = named.first;
    const SafetensorsFile::Entry& entry = named.second;
    if (name.starts_with(kStatePrefix)) continue;
    if (is_floating(entry.dtype)) {
      tensors.push_back(stored(name, {halves ? "F16" : "F32", entry.shape},
                               [&] { return checked_numbers(model.tensor_of(name)); }));
    } else {
      tensors.push_back(
          {name, entry.dtype, entry.shape, [&](const ByteSink& sink) { file.read_stored(name, sink); }});
    }
  }
  const DeferredSignals deferred;
  make_writable_folder(path.parent_path() / ".");
  Metadata metadata = file.model_metadata();
  if (file.describes_itself()) model.confidence().write_to(metadata);
  write_safetensors(path, std::move(tensors), metadata, Checksum::no);
}

}  // namespace gradus
