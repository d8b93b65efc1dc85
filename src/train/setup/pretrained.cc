#include "train/setup/pretrained.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/shape.h"
#include "base/text.h"
#include "nn/positions.h"
#include "nn/scope.h"
#include "train/setup/model.h"
#include "train/setup/weights_source.h"
#include "train/storage/weights.h"

namespace gradus {
namespace {

/// Whether the file has a head of these shapes but for the classes, which come first, and how many tensors
/// differ there.
std::optional<size_t> resized_in_head(const ModelFile& file, const Head& head) {
  size_t resized = 0;
  for (const Variable parameter : head.parameters) {
    const auto stored = file.entries().find(parameter.name());
    const Shape ours = file_shape(parameter.shape());
    if (stored == file.entries().end() ||
        !std::ranges::equal(stored->second.shape | std::views::drop(1), ours | std::views::drop(1)))
      return std::nullopt;
    resized += stored->second.shape != ours ? 1 : 0;
  }
  return resized;
}

/// Whether the file has no head, or one for other classes or for another pooling.
bool needs_new_head(const ModelFile& file, const RunConfig& config, const Head& head) {
  if (head.parameters.empty()) return false;
  const std::optional<size_t> resized = resized_in_head(file, head);
  if (!resized) {
    return model_of(config).patch > 0 || std::ranges::none_of(head.parameters, [&](Variable parameter) {
             return file.entries().contains(parameter.name());
           });
  }
  const bool is_renamed =
      config.data.classes && !file.classes().empty() && *config.data.classes != file.classes();
  return resized == head.parameters.size() || (resized == 0 && is_renamed);
}

/// For each class, its place among the file's classes, or -1.
std::vector<int64_t> find_classes(const ModelFile& file, const RunConfig& config) {
  const std::vector<std::string> theirs = file.classes();
  std::vector<int64_t> places(config.model.num_classes, -1);
  for (size_t i = 0; config.data.classes && i < std::min(places.size(), config.data.classes->size()); ++i) {
    const auto found = std::ranges::find(theirs, (*config.data.classes)[i]);
    if (found != theirs.end()) places[i] = found - theirs.begin();
  }
  return places;
}

/// A parameter of a linear head, with the file's numbers for the classes that it knows. The others get zeros,
/// since random logits would first send noise into the features.
Tensor with_known_classes(ModelFile& file, Variable parameter, const std::vector<int64_t>& places) {
  const Tensor values(parameter.type());
  if (std::ranges::max(places) < 0) return values;
  const int64_t theirs = std::ssize(file.classes());
  const int64_t components = parameter.dim(-1) / std::ssize(places);
  TensorType type = parameter.type();
  type.shape.back() = theirs * components;
  const Tensor stored = read_weight(file, file.result_name(parameter.name()), type);
  for (int64_t i = 0; i < std::ssize(values.values()) / components; ++i) {
    const int64_t row = i / std::ssize(places);
    if (const int64_t place = places[i % places.size()]; place >= 0)
      std::copy_n(&stored.values()[(row * theirs + place) * components], components,
                  &values.values()[i * components]);
  }
  return values;
}

/// Whether a convolution takes one channel, and the file has it for three.
bool needs_grey_filter(const ModelFile& file, Variable kernel) {
  const auto stored = file.entries().find(kernel.name());
  return kernel.rank() == 4 && kernel.dim(2) == 1 && stored != file.entries().end() &&
         stored->second.shape == file_shape({kernel.dim(0), kernel.dim(1), 3, kernel.dim(3)});
}

/// [H, W, 3, C] to [H, W, 1, C]: what the filter gives for a grey image.
Tensor summed_over_colours(const Tensor& filter) {
  const Shape& shape = filter.shape();
  const Tensor sum({f32, {shape[0], shape[1], 1, shape[3]}});
  for (int64_t i = 0; i < std::ssize(filter.values()); ++i)
    sum.values()[i / (3 * shape[3]) * shape[3] + i % shape[3]] += filter.values()[i];
  return sum;
}

/// If the file's position embeddings are for another input size, resamples them as the library that wrote
/// them would. Returns the names of the weights that it has written.
std::set<std::string> fit_positions(SavedModel& saved, const RunConfig& config,
                                    const std::vector<Variable>& weights, Session& session) {
  ModelFile& file = saved.file;
  const int64_t patch = model_of(config).patch;
  const auto ours = std::ranges::find(weights, kPositions, &Variable::name);
  const auto stored = file.entries().find(kPositions);
  if (patch == 0 || ours == weights.end() || stored == file.entries().end() ||
      stored->second.shape.size() != 3)
    return {};
  const Size2d to(config.image[0] / patch, config.image[1] / patch);
  const int64_t rows = stored->second.shape[1];
  const int64_t patches = rows - (ours->dim(1) - to.height * to.width);
  const Shape size = file.describes_itself() ? RunConfig(file.settings()).model.input_size : Shape();
  Size2d from = std::llround(std::sqrt(std::max<int64_t>(patches, 1)));
  if (!size.empty()) from = {size[0] / patch, size[1] / patch};
  if (from == to || from.height * from.width != patches || (size.empty() && rows == ours->dim(1))) return {};
  const Graph graph;
  const Value positions =
      constant(graph, read_weight(file, saved.tensor_of(kPositions), {f32, {1, rows, ours->dim(2)}}));
  session.write(*ours, Session(graph, cpu_backend({.threads = 1}))
                           .eval(resample_positions(positions, from, to, !file.is_from_transformers())));
  return {kPositions};
}

}  // namespace

Pretrained load_pretrained(const RunConfig& config, const Scope& model, const std::vector<Variable>& weights,
                           Session& session) {
  const std::optional<std::string>& given = config.model.weights;
  if (!given) return {};
  SavedModel saved{ModelFile(weights_file(*given))};
  ModelFile& file = saved.file;
  file.drop_prefix_for(weights);
  Pretrained result;
  std::set<std::string> left_out;
  // A search may start from a trained network, which has no alphas.
  for (const Variable weight : weights) {
    if (!file.entries().contains(weight.name())) left_out.insert(weight.name());
  }
  for (const Variable weight : weights_of(model)) left_out.erase(weight.name());
  left_out.merge(fit_positions(saved, config, weights, session));

  const Head& head = ScopeTree::of(model).head;
  std::vector<int64_t> places = find_classes(file, config);
  if (!head.is_linear || !resized_in_head(file, head)) std::ranges::fill(places, -1);
  for (const int64_t place : places) result.is_known.push_back(place >= 0);
  if (needs_new_head(file, config, head)) {
    std::vector<std::string> names;
    for (const Variable parameter : head.parameters) {
      left_out.insert(names.emplace_back(parameter.name()));
      if (head.is_linear) session.write(parameter, with_known_classes(file, parameter, places));
    }
    const auto known = std::ranges::count(result.is_known, true);
    result.has_new_classes = known < std::ssize(places);
    if (known > 0) {
      result.notes.push_back(
          fmt::format("the classifier keeps what it knew of {} of the {} classes", known, places.size()));
    } else if (file.entries().contains(names[0])) {
      result.notes.push_back(
          fmt::format("{} are for {}, and are replaced", join(names, " and "),
                      resized_in_head(file, head) ? "other classes" : "another model.pooling"));
    }
  }

  const std::vector<Variable> kernels = parameters_with(Role::kernel, model);
  if (!kernels.empty() && needs_grey_filter(file, kernels[0])) {
    const Variable first = kernels[0];
    const TensorType in_colour{f32, {first.dim(0), first.dim(1), 3, first.dim(3)}};
    session.write(first, summed_over_colours(read_weight(file, file.result_name(first.name()), in_colour)));
    left_out.insert(first.name());
    result.notes.push_back(first.name() + " is summed over its three colours, for grey images");
  }
  load_weights(file, weights, session, WeightSet::result, left_out);
  if (const std::optional<HubConfig> hub = hub_config_of(*given)) {
    const std::string expected = hub->check(config.data.val_transforms, config.image[2]);
    if (*given != kDefaultWeights) result.notes.push_back(expected);
  }
  return result;
}

void load_saved(SavedModel& saved, const RunConfig& config, const std::vector<Variable>& weights,
                Session& session) {
  saved.file.drop_prefix_for(weights);
  load_weights(saved.file, weights, session, saved.set, fit_positions(saved, config, weights, session));
}

}  // namespace gradus
