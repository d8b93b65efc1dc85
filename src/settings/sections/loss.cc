#include "settings/sections/sections.h"

namespace gradus {
namespace {

SettingType class_weights() {
  const SettingType weight = setting_type::number({.least = 1e-6, .most = 1e6});
  return {"balanced, or a list of numbers from 1e-6 to 1e6",
          {{"type", Json::array({"string", "array"})}, {"pattern", "^balanced$"}, {"items", weight.schema}},
          [=](const Yaml& given, const std::string& place) -> std::optional<Json> {
            if (given.kind != Yaml::Kind::list) return setting_type::one_of({"balanced"}).read(given, place);
            Json list = Json::array();
            for (const Yaml& item : given.items) {
              const std::optional<Json> number = weight.read(item, place);
              if (!number) return std::nullopt;
              list.push_back(*number);
            }
            return std::optional<Json>(std::in_place, list);
          }};
}

}  // namespace

std::vector<Setting> loss_settings(SettingValues& config) {
  using namespace setting_type;
  using enum SettingKind;
  return {
      {"loss.label_smoothing", config.loss.label_smoothing, number({.most = 1}), 0.0, identity,
       "The weight of the uniform distribution in each target."},
      {"loss.class_weights", config.loss.class_weights, class_weights(), nullptr, identity,
       "Each class's weight in the gradient. balanced is the inverse of its share of the training examples. "
       "With several labels it is the weight of having the label, and balanced is those without it over "
       "those with it."},
      {"loss.l2_penalty", config.loss.l2_penalty, number(), 0.0, identity,
       "Adds this times the sum of the kernels' squares to the loss, in evaluation too. Biases and batch "
       "norms are left out."},
      {"loss.l2_kernels", config.loss.l2_kernels, one_of({"all", "model"}), "all", identity,
       "With model, a kernel keeps the penalty that the model's authors gave it, if they gave one."},
  };
}

}  // namespace gradus
