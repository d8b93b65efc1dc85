#include <array>

#include "base/table.h"
#include "base/text.h"
#include "models/models.h"
#include "settings/upstride/translation.h"

namespace gradus::upstride {
namespace {

constexpr std::string_view kFamily = "upstride/";
constexpr std::string_view kChannelsFirst = "NCHW";

/// Without the older names' ending.
std::string expect_model(std::string name, const std::string& place) {
  if (name.ends_with("Hyper")) {
    throw error(place, "{:.80} belongs to UpStride's tuner, which gradus does not have", printable(name))
        .fix("choose another model; `gradus models` lists them");
  }
  if (name.ends_with(kChannelsFirst)) name.resize(name.size() - kChannelsFirst.size());
  if (name == "Pdart") return "PdartsImageNet";
  std::vector<std::string> names;
  for (const std::string& known : names_of(models())) {
    if (known.starts_with(kFamily)) names.push_back(known.substr(kFamily.size()));
  }
  if (std::ranges::count(names, name) > 0) return name;
  throw error(place, "UpStride has no model \"{:.80}\"", printable(name))
      .fix(did_you_mean(name, names) + "`gradus models` lists them under upstride/");
}

}  // namespace

void Translation::translate_model() {
  const auto written = config_.expect("model.name").get<std::string>();
  const std::string model = expect_model(written, config_.place("model.name"));
  set("model.name", std::string(kFamily) + model, "model.name");
  copy("model.architecture", "load_searched_arch");
  set("model.num_classes", config_.expect("model.num_classes"), "model.num_classes");
  const Json size = config_.get("model.input_size");
  set("model.input_size", {size[0], size[1]}, "model.input_size");
  if (size.size() == 3 && config_.is_given("model.input_size"))
    imply("data.channels", size[2], "model.input_size");
  if (!model.starts_with("FBNet_") && !model.starts_with("Pdarts")) {
    copy("model.factor", "model.factor");
  } else if (config_.get("model.factor") != 1) {
    pass_over("model.factor", model + " has its own widths");
  }
  if (written == "Pdart") {
    set("model.auxiliary_weight", 0, "model.name");
  } else if (model.starts_with("Pdarts")) {
    copy("model.auxiliary_weight", "model.auxiliary_weight");
  }
  if (model.starts_with("Pdarts")) copy("model.drop_path", "model.drop_path_prob");

  if (is_search_ &&
      (config_.is_given("arch_search.weight_decay") || !config_.is_given("optimizer.weight_decay"))) {
    copy("loss.l2_penalty", "arch_search.weight_decay");
  } else if (!config_.get("optimizer.weight_decay").is_null()) {
    copy("loss.l2_penalty", "optimizer.weight_decay");
  } else if (!is_overridden("loss.l2_penalty")) {
    set("loss.l2_penalty", config_.is_flat() && model.starts_with("MobileNetV3") ? 1e-3 : 1e-4,
        "optimizer.weight_decay");
    set("loss.l2_kernels", "model", "optimizer.weight_decay");
  }
  if (config_.is_given("model.channels_first") && config_.get<bool>("model.channels_first"))
    pass_over("model.channels_first", "gradus chooses the layout itself, and the results are the same");
  imply("log_layers", true, "model.name");
  config_.get("model.calculate_flops");  // The list of layers ends with them.
}

int Translation::algebra_type() {
  if (!config_.is_given("framework")) {
    return config_.is_flat() && !config_.is_given("model.upstride_type")
               ? -1
               : config_.get<int>("model.upstride_type");
  }
  const auto framework = config_.get<std::string>("framework");
  const int numbered = framework == "mix_real" ? 0 : framework.back() - '0';
  const int type = framework == "tensorflow" ? -1 : numbered;
  if (config_.is_given("model.upstride_type") && config_.get<int>("model.upstride_type") != type)
    throw error(config_.place("model.upstride_type"), "contradicts framework: {}", framework)
        .fix("keep one of the two");
  return type;
}

void Translation::translate_algebra() {
  const int type = algebra_type();
  const bool is_mixed =
      config_.is_given("framework") && config_.get<std::string>("framework").starts_with("mix");
  if (type < 1 || (is_mixed && config_.get("n_layers_before_tf") == 0)) return;
  constexpr std::array kAlgebras{"complex", "quaternion", "geometric"};
  set("model.algebra", kAlgebras[type - 1],
      config_.is_given("framework") ? "framework" : "model.upstride_type");
  for (const auto& [setting, key] :
       {std::pair{"model.to_algebra", "model.conversion_params.tf2up_strategy"},
        std::pair{"model.from_algebra", "model.conversion_params.up2tf_strategy"}}) {
    if (config_.get(key) != "default") copy(setting, key);
  }
  if (is_mixed) {
    copy("model.algebra_blocks", "n_layers_before_tf");
    return set("model.algebra_span", "body", "framework");
  }

  constexpr const char* kIds = "model.changing_ids";
  constexpr const char* kEndsLate = "conversion_params.output_layer_before_up2tf";
  const auto ids = config_.get<std::set<std::string>>(kIds);
  if (ids.size() == 1)
    throw error(config_.place(kIds), "names one point twice").fix("give two different ones");
  std::string span = "all";
  if (!ids.empty() && !ids.contains("beginning")) span = "classifier";
  if (!ids.empty() && !ids.contains("end_after_dense")) span = "body";
  if (config_.is_given(kEndsLate) || (config_.is_flat() && ids.empty())) {
    const std::string flat_span = config_.get<bool>(kEndsLate) ? "all" : "body";
    if (!ids.empty() && span != flat_span)
      throw error(config_.place(kIds), "contradicts {}", kEndsLate).fix("keep one of the two");
    span = flat_span;
  }
  set("model.algebra_span", span, ids.empty() ? kEndsLate : kIds);
}

}  // namespace gradus::upstride
