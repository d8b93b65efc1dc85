#include "base/shape.h"
#include "base/table.h"
#include "base/text.h"
#include "cli/commands.h"
#include "train/resolve/resolve.h"
#include "train/setup/model.h"

namespace gradus {
namespace {

void list_models() {
  fmt::println("{:<34} {:>11}  {:<13} {:>7} {:>14}", "model", "parameters", "input", "classes", "FLOPs");
  std::string pretrained;
  for (const Model& model : models()) {
    const Shape& input = model.input;
    const Census census = census_of(model, input, {.classes = model.classes});
    fmt::println("{:<34} {:>11}  {:<13} {:>7} {:>14}  {}", model.name, with_commas(census.parameters),
                 fmt::format("{} x {} x {}", input[0], input[1], input[2]), model.classes,
                 flops_in_words(census.flops), model.description);
    if (!model.weights.empty())
      pretrained +=
          fmt::format("{:<47} {:>9} {:>14}\n", model.weights, in_mebibytes(kElementBytes * census.parameters),
                      flops_in_words(census.flops));
  }
  fmt::print("\n{:<47} {:>9} {:>14}\n{}", "weights for model.weights", "size", "FLOPs", pretrained);
}

void summarize(const RunConfig& config) {
  const Shape& image = config.image;
  fmt::print("{}, for {} x {} x {} and {} classes\n{}", config.model.name, image[0], image[1], image[2],
             config.model.num_classes, to_text(census_of(config, image)));
}

}  // namespace

void models_command(Arguments& arguments) {
  const std::optional<std::string> name = arguments.take_word();
  if (const std::optional<std::string> extra = arguments.take_word())
    throw error("command line", "\"{}\" is one word too many", printable(*extra)).fix("name one model");
  SettingsReader reader = take_settings(arguments);
  if (name) reader.read_override("model.name", *name);
  const Settings settings = reader.finish();
  if (!RunConfig(settings).model.name.empty()) return summarize(resolve_model(settings));
  for (const Setting& setting : setting_table()) {
    if (settings.is_given(setting.name))
      throw error(settings.place(setting.name), "needs a model").fix("write `gradus models NAME [settings]`");
  }
  list_models();
}

}  // namespace gradus
