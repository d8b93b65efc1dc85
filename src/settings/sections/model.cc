#include "base/error.h"
#include "base/table.h"
#include "base/text.h"
#include "models/own_model.h"
#include "settings/architecture_file.h"
#include "settings/sections/sections.h"

namespace gradus {
namespace {

SettingType conversion_from_algebra() {
  return {"one of basic, concat, max_pool, avg_pool, norm_inf, or norm_P for a P from 0.1 to 1000",
          {{"type", "string"}, {"pattern", "^(basic|concat|max_pool|avg_pool|norm_.+)$"}},
          [](const Yaml& given, const std::string& place) -> std::optional<Json> {
            if (std::string name = lower_case(given.text); norm_order(name)) return name;
            return setting_type::one_of({"basic", "concat", "max_pool", "avg_pool"}).read(given, place);
          }};
}

SettingType model_name() {
  SettingType type = setting_type::one_of(names_of(models()));
  type.allowed = "one of mnist_cnn, resnet20 and the others that `gradus models` lists";
  type.schema = {{"anyOf", {type.schema, {{"type", "string"}, {"pattern", fmt::format("^{}", kOwnFamily)}}}}};
  type.read = [exact = type.read, allowed = type.allowed](const Yaml& given, const std::string& place) {
    std::optional<Json> name = exact(given, place);
    if (given.text.starts_with(kOwnFamily)) name = given.text;
    if (name || given.text.empty()) return name;
    const auto in_a_family = std::ranges::find_if(
        models(), [&](const Model& model) { return model.name.ends_with("/" + given.text); });
    throw error(place, "\"{:.80}\" is not allowed", printable(given.text))
        .fix((in_a_family != models().end() ? fmt::format("did you mean {}? ", in_a_family->name)
                                            : did_you_mean(given.text, names_of(models()))) +
             "`gradus models` lists them, and a name on the hub is OWNER/MODEL");
  };
  return type;
}

}  // namespace

std::vector<Setting> model_settings(SettingValues& config) {
  using namespace setting_type;
  using enum SettingKind;
  return {
      {"model.name", config.model.name, model_name(), nullptr, identity,
       "By default that of the weights. From scratch, mnist_cnn for images below 32 pixels, resnet20 up to "
       "64, and else resnet18. A search "
       "takes FBNet in place of the ResNets."},
      {"model.num_classes", config.model.num_classes, whole(1, 1 << 20), nullptr, identity,
       "By default from the data."},
      {"model.input_size", config.model.input_size, size(), nullptr, identity,
       "By default what the transforms give. The default transforms resize to it."},
      {"model.weights", config.model.weights, path(), nullptr, identity,
       "Weights to start from: a model's name on the hub, a folder with its config.json, a run's folder, or "
       "a "
       ".safetensors file."},
      {"model.pooling", config.model.pooling, one_of({"token", "token_and_mean"}), nullptr, identity,
       "What a transformer's classifier sees: the class token, or also the mean of the patches. By default "
       "the token, or what the weights choose."},
      {"model.norm_epsilon", config.model.norm_epsilon, positive(), 1e-6, identity, "Of layer norms."},
      {"model.architecture", config.model.architecture, architecture_type(), nullptr, identity,
       "The widths that `gradus search` found. By default each is the widest."},
      {"model.factor", config.model.factor, whole(1, 1024), 1, identity,
       "Divides the widths of the layers, except in P-DARTS and FBNet."},
      {"model.dropout", config.model.dropout, fraction(), nullptr, identity,
       "The dropout rate before the classifier. By default the model's own."},
      {"model.drop_path", config.model.drop_path, fraction(), nullptr, identity,
       "The rate at which an example skips a residual branch. It grows to this with depth, or in P-DARTS "
       "with the epochs. By default the model's own."},
      {"model.auxiliary_weight", config.model.auxiliary_weight, number(), 0.4, identity,
       "The weight in the gradient of the auxiliary head's loss, in P-DARTS. 0 leaves the head out."},
      {"model.algebra", config.model.algebra, one_of(names_of(algebras())), "real", identity,
       "The numbers that the layers compute with. With real ones, the next six settings have no effect."},
      {"model.algebra_span", config.model.algebra_span, one_of({"all", "body", "classifier"}), "all",
       identity, "The part of the model that is in the algebra."},
      {"model.algebra_blocks", config.model.algebra_blocks, whole(1), nullptr, identity,
       "Only the first so many blocks are in the algebra, counting the stem as one. The classifier is then "
       "real."},
      {"model.to_algebra", config.model.to_algebra, one_of({"basic", "learned", "joint", "grayscale"}),
       "basic", identity, "How real channels enter the algebra. basic makes them its first component."},
      {"model.from_algebra", config.model.from_algebra, conversion_from_algebra(), "basic", identity,
       "How channels become real again. basic takes the first component."},
      {"model.algebra_init", config.model.algebra_init, one_of({"glorot", "he", "glorot_ind", "he_ind"}),
       nullptr, identity, "The initial weights of the layers in the algebra. By default the model's own."},
      {"model.algebra_norm", config.model.algebra_norm, one_of({"component", "whitening"}), nullptr, identity,
       "Whether batch norm treats each component alone, or decorrelates them. By default the model's own."},
      {"model.norm_group", config.model.norm_group, whole(1, 1 << 20), nullptr, identity,
       "Consecutive examples that share batch-norm statistics. By default batch_size; or a divisor of it, or "
       "a multiple that divides the update."},
      {"model.norm_by_device", config.model.norm_by_device, flag(), false, identity,
       "Whether model.norm_group is by default one device's share of a step."},
      {"model.freeze", config.model.freeze, names(), nullptr, identity,
       "Patterns of the parameters that are not trained, such as [conv1, bn1, 'layer[12].*']. A frozen batch "
       "norm keeps its statistics."},
      {"model.freeze_statistics", config.model.freeze_statistics, flag(), false, identity,
       "Whether batch norm trains with its running statistics, and leaves them as they are."},
  };
}

}  // namespace gradus
