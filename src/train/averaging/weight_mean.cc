#include "train/averaging/weight_mean.h"

#include <algorithm>
#include <cmath>
#include <regex>

#include "base/messages.h"
#include "base/signals.h"
#include "base/text.h"
#include "train/inference/inference_model.h"
#include "train/ranks/bad_files.h"
#include "train/resolve/resolve.h"
#include "train/step/batches.h"
#include "train/step/result_model.h"
#include "train/storage/saved_model.h"
#include "train/storage/weights.h"

namespace gradus {
namespace {

/// std::regex recurses once for each letter that it matches.
constexpr size_t kLongestMatchedName = 1000;

/// The dtype and shape of each tensor that is not training state.
std::map<std::string, std::string> weight_types(const ModelFile& file) {
  std::map<std::string, std::string> types;
  for (const auto& [name, entry] : file.entries()) {
    if (!name.starts_with(kStatePrefix)) types[name] = entry.dtype + " " + to_string(entry.shape);
  }
  return types;
}

void check_alike(const ModelFile& file, const ModelFile& first) {
  const auto differs = [&](const std::string& here, const std::string& there) {
    return error(file.path().string(), "{}, but {} {}", here, first.path().string(), there)
        .fix("average the weights of one model, trained on one set of classes");
  };
  const auto ours = weight_types(file);
  const auto theirs = weight_types(first);
  for (const auto& [name, type] : theirs) {
    if (!ours.contains(name)) throw differs(fmt::format("has no tensor \"{}\"", name), "has");
    if (ours.at(name) != type)
      throw differs(fmt::format("has \"{}\" as {}", name, ours.at(name)), "as " + type);
  }
  for (const auto& [name, type] : ours) {
    if (!theirs.contains(name)) throw differs(fmt::format("has a tensor \"{}\"", name), "has not");
  }
}

void check_same_classes(const ModelFile& file, const ModelFile& other) {
  const std::vector<std::string> ours = file.classes();
  const std::vector<std::string> theirs = other.classes();
  const auto [our, their] = std::ranges::mismatch(ours, theirs);
  if (our == ours.end() || their == theirs.end()) return;  // Their number shows in a shape.
  throw error(file.path().string(), R"(has "{}" as class {}, but {} has "{}")", *our, our - ours.begin(),
              other.path().string(), *their)
      .fix("average weights that were trained on one set of classes");
}

/// Slow running statistics do not fit their weights, and their mean would not fit the mean of those.
std::string averaged_name(const ModelFile& file, const std::string& name) {
  const std::string measured = std::string(kMeasuredPrefix) + name;
  return file.entries().contains(measured) && file.is_checkpoint() && file.progress().has_slow_statistics
             ? measured
             : name;
}

std::regex parse_pattern(const std::string& pattern) {
  try {
    return std::regex(pattern);
  } catch (const std::regex_error&) {
    throw error("--ignore", "\"{}\" is not a regular expression", pattern)
        .fix(R"(write one such as 'running_(mean|var)' or '^fc\.')");
  }
}

}  // namespace

WeightMean::WeightMean(const std::vector<fs::path>& inputs,
                       const std::vector<std::string>& ignored_patterns) {
  size_t with_classes = 0;
  for (const fs::path& path : inputs) {
    print_line("reading: " + printable(path.string()));
    const ModelFile& file = files_.emplace_back(path);
    check_alike(file, files_.front());
    check_same_classes(file, files_[with_classes]);
    if (file.describes_itself()) with_classes = files_.size() - 1;
  }
  // The order of a sum shows in its last bits, so it must not be that of the arguments.
  std::ranges::sort(files_, {}, [](const ModelFile& file) {
    return std::tuple(file.step(), file.path().filename(), fs::absolute(file.path()).lexically_normal());
  });
  const auto weights = weight_types(newest());
  if (weights.empty()) throw error(newest().path().string(), "holds no weights").fix("give a model's files");
  for (const std::string& text : ignored_patterns) {
    const std::regex pattern = parse_pattern(text);
    bool matches = false;
    for (const auto& [name, type] : weights) {
      if (!std::regex_search(name.substr(0, kLongestMatchedName), pattern)) continue;
      ignored_.insert(name);
      matches = true;
    }
    if (!matches)
      throw error("--ignore", "\"{}\" matches no tensor", text).fix("`gradus inspect` lists their names");
  }
}

bool WeightMean::is_averaged(const std::string& name) const {
  return is_floating(newest().entries().at(name).dtype) && !ignored_.contains(name);
}

std::vector<double> WeightMean::mean(const std::string& name) {
  std::vector<double> sums(element_count(newest().entries().at(name).shape));
  for (ModelFile& file : files_) {
    if (stop_requested()) throw Stopped();
    const std::string stored = averaged_name(file, name);
    if (element_count(file.entries().at(stored).shape) != std::ssize(sums))
      throw error(file.path().string(), "\"{}\" has the wrong shape", stored).fix("leave that file out");
    if (!file.add_to(sums, stored)) {
      throw error(file.path().string(), "\"{}\" holds NaN or infinity", name)
          .fix("leave that file out, or the tensor with --ignore");
    }
  }
  for (double& sum : sums) sum /= static_cast<double>(files_.size());
  return sums;
}

void WeightMean::recompute_norm(Settings settings, int64_t max_batches, const Dataset* arrays) {
  const Resolved run = resolve_training_data(newest(), std::move(settings), arrays);
  InferenceModel network(run.config, InferenceModel::Norms::measured);
  BadFiles bad_files(run.config, run.data, {});
  Loader loader(run.data.train, run.data.image, bad_files.watching(training_batches(run.config)),
                network.pool());
  SavedModel newest_model{ModelFile(newest().path()), WeightSet::stored};
  network.load(newest_model, loader);
  for (const Variable parameter : network.scope.parameters()) {
    if (!is_averaged(parameter.name())) continue;
    const Tensor averaged({f32, newest().entries().at(parameter.name()).shape});
    std::ranges::transform(mean(parameter.name()), averaged.values().begin(),
                           [](double value) { return static_cast<float>(value); });
    network.session().write(parameter, in_graph_layout(averaged));
  }
  const int64_t batch_size = network.batch_size();
  int64_t examples = loader.size();
  if (examples > 1 && examples % batch_size == 1) --examples;  // One example has no statistics.
  int64_t done = 0;
  recomputed_ = network.meter.measure(network.session(), [&]() -> const Batch* {
    const int64_t first = done++ * batch_size;
    if (done > max_batches || first >= examples) return nullptr;
    return &loader.load(0, first, std::min(batch_size, examples - first));
  });
  for (const auto& [name, values] : recomputed_) {
    const double limit = newest().entries().at(name).dtype == "F16" ? 65504 : 0x1p127;
    if (std::ranges::all_of(values, [&](double value) { return std::abs(value) <= limit; })) continue;
    throw error("--recompute-norm", "\"{}\" comes out too large, or not finite", name)
        .fix("use the data and the transforms that the model was trained with");
  }
  if (!recomputed_.empty())
    return print_line("recomputed: batch-norm statistics, on " + printable(run.data.name));
  print_line(network.scope.states().empty()
                 ? "note: the model has no batch norm, so there is nothing to recompute"
                 : "note: the run froze its batch-norm statistics, and the weights fit those, so they stay; "
                   "--model.freeze_statistics=false measures them anew");
}

void WeightMean::write(const fs::path& path) {
  std::vector<StoredTensor> tensors;
  for (const auto& named : newest().entries()) {
    const std::string& name = named.first;
    const SafetensorsFile::Entry& entry = named.second;
    if (name.starts_with(kStatePrefix)) continue;
    if (recomputed_.contains(name)) {
      tensors.push_back(stored(name, entry, [&] { return recomputed_.at(name); }));
    } else if (is_averaged(name)) {
      tensors.push_back(stored(name, entry, [&] { return mean(name); }));
    } else {
      tensors.push_back({name, entry.dtype, entry.shape,
                         [&](const ByteSink& sink) { files_.back().read_stored(name, sink); }});
    }
  }
  if (const size_t state = newest().entries().size() - tensors.size(); state > 0)
    print_line(fmt::format("left out: {} tensors of training state", state));

  const auto is_measured = [](const auto& named) { return named.first.starts_with(kMeasuredPrefix); };
  if (recomputed_.empty() && std::ranges::any_of(newest().entries(), is_measured) &&
      newest().is_checkpoint() && !newest().has_moving_average() && !newest().progress().has_slow_statistics)
    print_line("note: the run was too short for its batch-norm statistics to settle; add --recompute-norm");

  Metadata metadata = newest().model_metadata();
  Json inputs = Json::array();
  for (const ModelFile& file : files_) inputs.push_back(printable(file.path().filename().string()));
  metadata["averaged_from"] = inputs.dump();
  const DeferredSignals deferred;  // So that a stop removes the partial file.
  make_writable_folder(path.parent_path() / ".");
  write_safetensors(path, std::move(tensors), metadata, Checksum::no);
}

}  // namespace gradus
