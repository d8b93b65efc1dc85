#include "base/table.h"
#include "base/text.h"
#include "settings/upstride/translation.h"

namespace gradus::upstride {
namespace {

constexpr double kWhite = 255;

/// One of UpStride's transforms, on its way into a list of gradus's.
struct Step {
  Json get(std::string_view parameter) const {
    return config.get(fmt::format("dataloader.{}.{}", name, parameter));
  }
  /// A value of a pixel, on gradus's scale.
  double scaled(const Json& value) const { return value.get<double>() / unit; }
  /// Without the channels.
  Json size(std::string_view parameter) const {
    const Json sides = get(parameter);
    return {sides[0], sides[1]};
  }
  Json resizing() const {
    const Json filter = get("interpolation");
    return {{"size", size("size")},
            {"filter", filter == "mitchellcubic" ? "mitchell" : filter},
            {"antialias", false}};
  }
  std::string padding() const {
    const auto strategy = get("padding_strategy").get<std::string>();
    return strategy == "CONSTANT" ? "zeros" : lower_case(strategy);
  }
  void add(const char* transform, const Json& argument) {
    list.push_back(Json::object({{transform, argument}}));
  }

  Config& config;
  std::string name;
  Json list = Json::array();
  /// What a 1 of gradus's is in UpStride, whose pixels run to 255 until Normalize divides them.
  double unit = kWhite;
};

void normalize(Step& step) {
  if (step.unit != kWhite) step.add("normalize", {{"mean", 0}, {"std", kWhite}});
  step.unit = 1;
  if (step.get("scale_in_zero_to_one") == true) return;
  step.add("normalize", {{"mean", step.get("mean")},
                         {"std", step.get("only_subtract_mean") == true ? Json(1) : step.get("std")}});
}

void pad(Step& step) {
  const Json sizes = step.get("padding");
  Json fields{{"size", sizes.size() == 1 ? sizes[0] : sizes}, {"padding", step.padding()}};
  if (step.padding() == "zeros") fields["fill"] = step.scaled(step.get("pad_constant_value"));
  step.add("pad", fields);
}

void color_jitter(Step& step) {
  Json fields{{"like", "tensorflow"},
              {"probability", 0.8},
              {"brightness", step.scaled(step.get("brightness"))},
              {"hue", step.get("hue")}};
  const auto is_on = [](const Json& range) { return range[0].get<double>() + range[1].get<double>() != 0; };
  for (const char* key : {"contrast", "saturation"}) {
    if (is_on(step.get(key))) fields[key] = step.get(key);
  }
  if (const Json clip = step.get("clip"); is_on(clip))
    fields["clip"] = {step.scaled(clip[0]), step.scaled(clip[1])};
  step.add("color_jitter", fields);
  step.add("grayscale", 0.2);
}

struct NamedStep {
  std::string_view name;
  void (*translate)(Step& step);
};

constexpr auto kSteps = std::to_array<NamedStep>({
    {"Normalize", normalize},
    {"Pad", pad},
    {"ColorJitter", color_jitter},
    {"RandomHorizontalFlip", [](Step& step) { step.list.push_back("flip"); }},
    {"RandomVerticalFlip", [](Step& step) { step.list.push_back("vertical_flip"); }},
    {"RandomRotate90", [](Step& step) { step.list.push_back("quarter_turns"); }},
    {"RandomRotate",
     [](Step& step) {
       step.add(
           "rotate",
           {{"degrees", step.get("angle")}, {"filter", step.get("interpolation")}, {"probability", 0.5}});
     }},
    {"Resize", [](Step& step) { step.add("resize", step.resizing()); }},
    {"RandomCrop", [](Step& step) { step.add("random_crop", step.size("size")); }},
    {"ResizeThenRandomCrop",
     [](Step& step) {
       step.add("resize", step.resizing());
       step.add("random_crop", step.size("crop_size"));
     }},
    {"CentralCrop",
     [](Step& step) {
       Json fields = step.resizing();
       fields["fraction"] = step.get("crop_proportion");
       step.add("center_resized_crop", fields);
     }},
    {"RandomCropThenResize",
     [](Step& step) {
       Json fields = step.resizing();
       fields.update({{"scale", step.get("scale")}, {"ratio", step.get("ratio")}, {"like", "tensorflow"}});
       step.add("random_resized_crop", fields);
     }},
    {"Translate",
     [](Step& step) {
       step.add("translate", {{"fraction", {step.get("height_shift_range"), step.get("width_shift_range")}},
                              {"padding", step.padding()}});
     }},
    {"Cutout", [](Step& step) { step.add("cutout", step.get("length")); }},
});

}  // namespace

Json translate_transforms(Config& config, std::string_view list) {
  Step step{config};
  for (const std::string& name : config.get<std::vector<std::string>>(list)) {
    const NamedStep* known = find_named(kSteps, name);
    if (known == nullptr) {
      throw error(config.place(list), "UpStride has no transform \"{:.80}\"", printable(name))
          .fix(did_you_mean(name, names_of(kSteps)) + "There are " + join(names_of(kSteps)));
    }
    step.name = name;
    known->translate(step);
  }
  if (step.unit == kWhite) step.add("normalize", {{"mean", 0}, {"std", 1 / kWhite}});
  return step.list;
}

}  // namespace gradus::upstride
