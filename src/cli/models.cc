#include "base/table.h"
#include "base/text.h"
#include "cli/commands.h"
#include "train/setup/model_settings.h"

namespace gradus {
namespace {

void list_models() {
  fmt::println("{:<34} {:>11}  {:<13} {:>7} {:>14}", "model", "parameters", "input", "classes", "FLOPs");
  for (const Model& model : models()) {
    const Shape& input = model.input;
    const Census census = census_of(model, input, {.classes = model.classes});
    fmt::println("{:<34} {:>11}  {:<13} {:>7} {:>14}  {}", model.name, with_commas(census.parameters),
                 fmt::format("{} x {} x {}", input[0], input[1], input[2]), model.classes,
                 flops_in_words(census.flops), model.description);
  }
}

void summarize(Settings settings) {
  const Model& model = model_of(settings);
  const auto classes = settings.find<std::vector<std::string>>("data.classes");
  settings.fill_in("model.num_classes", classes ? std::ssize(*classes) : model.classes);
  const Shape size = settings.find<Shape>("model.input_size").value_or(model.input);
  const Census census = census_of(settings, {size[0], size[1], model.input[2]});
  fmt::print("{}, for {} x {} x {} and {} classes\n{}", model.name, size[0], size[1], model.input[2],
             settings.get<int64_t>("model.num_classes"), to_text(census));
}

}  // namespace

void models_command(Arguments& arguments) {
  const std::optional<std::string> name = arguments.take_word();
  if (const std::optional<std::string> extra = arguments.take_word())
    throw error("command line", "\"{}\" is one word too many", printable(*extra)).fix("name one model");
  SettingsReader reader = take_settings(arguments);
  if (name) reader.read_override("model.name", *name);
  const Settings settings = reader.finish();
  if (settings.is_given("model.name")) return summarize(settings);
  for (const Setting& setting : setting_table()) {
    if (settings.is_given(setting.name))
      throw error(settings.place(setting.name), "needs a model").fix("write `gradus models NAME [settings]`");
  }
  list_models();
}

}  // namespace gradus
