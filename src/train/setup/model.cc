#include "train/setup/model.h"

#include <algorithm>

#include "base/table.h"
#include "base/text.h"
#include "models/own_model.h"

namespace gradus {
namespace {

AlgebraOptions algebra_of(const RunConfig& config, int64_t image_channels) {
  const Algebra& algebra = *find_named(algebras(), config.model.algebra);
  if (algebra.components == 1) return {};
  const auto& span = config.model.algebra_span;
  const auto blocks = config.model.algebra_blocks;
  const auto& norm = config.model.algebra_norm;
  AlgebraOptions options{.numbers = &algebra,
                         .in_body = span != "classifier",
                         .in_classifier = span != "body" && !blocks,
                         .blocks = blocks,
                         .entry = config.model.to_algebra,
                         .exit = config.model.from_algebra,
                         .initializer = config.model.algebra_init,
                         .whitens = norm ? std::optional(*norm == "whitening") : std::nullopt};
  if (blocks && !options.in_body) {
    throw error(config.place("model.algebra_blocks"), "counts blocks of the body, which is real here")
        .fix("leave it out, or set model.algebra_span to body");
  }
  if (options.entry != "basic" && !options.in_body) {
    throw error(config.place("model.to_algebra"), "{} converts images, but the body is real", options.entry)
        .fix("use basic, or another model.algebra_span");
  }
  const bool joins_colours = options.entry == "joint" || options.entry == "grayscale";
  if (joins_colours && (algebra.components != 4 || image_channels != 3)) {
    throw error(config.place("model.to_algebra"), "{} makes one quaternion of three colours", options.entry)
        .fix("use it with model.algebra quaternion and RGB images, or use basic or learned");
  }
  if (options.exit == "concat" && options.in_classifier) {
    throw error(config.place("model.from_algebra"), "concat would give {} logits for each class",
                algebra.components)
        .fix("set model.algebra_span to body, or choose another conversion");
  }
  if (algebra.components > 2 && options.initializer.value_or("").ends_with("_ind")) {
    throw error(config.place("model.algebra_init"), "is for complex numbers, not {} ones", algebra.name)
        .fix("use he or glorot");
  }
  return options;
}

Architecture widths_of(const RunConfig& config, const Model& model) {
  const std::optional<Architecture>& given = config.model.architecture;
  if (!given) return {};
  std::vector<std::string> layers;
  for (const Assembly::Part& part : census_of(model, model.input, {}).parts) {
    if (part.widths) layers.push_back(part.name);
  }
  const std::string place = config.place("model.architecture");
  if (layers.empty())
    throw error(place, "{} has no widths to choose", model.name)
        .fix("name the model that was searched in model.name");
  for (const auto& [layer, width] : *given) {
    if (std::ranges::count(layers, layer) > 0) continue;
    throw error(place, "\"{:.80}\" is no layer of {}", printable(layer), model.name)
        .fix(fmt::format("give the widths of {}, or name the model that was searched", join(layers)));
  }
  for (const std::string& layer : layers) {
    if (!given->contains(layer))
      throw error(place, "lacks the width of {}", layer)
          .fix(fmt::format("add a line such as `{}: 16`", layer));
  }
  return *given;
}

/// Why the model cannot be built, found by trying it without what may be in the way.
Error misfit(const RunConfig& config, const Model& model, const Shape& image, ModelOptions options) {
  const auto builds = [&] {
    try {
      return census_of(model, image, options).parameters > 0;
    } catch (const Error&) {
      return false;
    }
  };
  options.algebra.exit = "basic";
  if (builds()) {
    return error(config.place("model.from_algebra"), "concat widens a shortcut of {} after {} blocks",
                 model.name, options.algebra.blocks.value_or(0))
        .fix("choose another conversion, or another model.algebra_blocks");
  }
  options.has_auxiliary_head = false;
  return error(config.place("model.name"), "{} cannot take images of {} x {} pixels with {} channels",
               model.name, image[0], image[1], image[2])
      .fix(builds() ? "enlarge them with model.input_size, or set model.auxiliary_weight to 0"
                    : "store images as [count, height, width, channels], and enlarge small ones with "
                      "model.input_size");
}

/// What `build` makes of the model and its options, with errors in the settings' terms.
template <class Build>
auto with_model(const RunConfig& config, const Shape& image, Build build) {
  const Model& model = model_of(config);
  const ModelOptions options = options_of(config, image[2]);
  try {
    return build(model, options);
  } catch (const Error&) {  // Its text names a line of the model's code, which is no help here.
    if (config.settings.own_model) throw;
    throw misfit(config, model, image, options);
  }
}

}  // namespace

const Model& model_of(const RunConfig& config) {
  const auto& name = config.model.name;
  if (config.settings.own_model && config.settings.own_model->name == name) return *config.settings.own_model;
  if (const Model* model = find_named(models(), name)) return *model;
  throw lacks_function(name);
}

ModelOptions options_of(const RunConfig& config, int64_t image_channels) {
  const Model& model = model_of(config);
  const double drop_path = config.model.drop_path.value_or(model.drop_path.value_or(0));
  if (drop_path > 0 && !model.drop_path) {
    throw error(config.place("model.drop_path"), "{} has no paths to drop", model.name)
        .fix("leave it out, or choose a residual network");
  }
  if (config.model.pooling && model.patch == 0) {
    throw error(config.place("model.pooling"), "{} has no tokens to pool", model.name)
        .fix("leave it out, or choose a vision transformer");
  }
  return {.classes = config.model.num_classes,
          .factor = config.model.factor,
          .dropout = config.model.dropout.value_or(model.dropout),
          .drop_path = drop_path,
          .has_auxiliary_head = config.model.auxiliary_weight > 0,
          .norm_epsilon = config.model.norm_epsilon,
          .pools_patches = config.model.pooling == "token_and_mean",
          .input_size = config.model.input_size,
          .algebra = algebra_of(config, image_channels),
          .widths = widths_of(config, model)};
}

Assembly assemble(const RunConfig& config, const Scope& scope, Value images, Value progress,
                  const std::map<std::string, Value>& masks) {
  return with_model(config, {images.dim(1), images.dim(2), images.dim(3)},
                    [&](const Model& model, ModelOptions options) {
                      options.progress = progress;
                      options.masks = masks;
                      return assemble(model, scope, images, options);
                    });
}

Assembly assemble_with_patches(const RunConfig& config, const Scope& scope, Value images) {
  return with_model(config, {images.dim(1), images.dim(2), images.dim(3)},
                    [&](const Model& model, ModelOptions options) {
                      options.keeps_patches = true;
                      return assemble(model, scope, images, options);
                    });
}

Census census_of(const RunConfig& config, const Shape& image) {
  return with_model(config, image, [&](const Model& model, const ModelOptions& options) {
    return census_of(model, image, options);
  });
}

}  // namespace gradus
