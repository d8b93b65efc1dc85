#include "settings/architecture_file.h"

#include "base/files.h"
#include "base/text.h"
#include "formats/text_file.h"
#include "settings/keys.h"

namespace gradus {
namespace {

constexpr int64_t kLargestArchitecture = 1 << 20;
constexpr int64_t kWidest = 4096;
constexpr std::string_view kHeading = "# model.name:";

Json widths_in(const Yaml& map, const std::string& place) {
  const SettingType type = setting_type::whole(1, kWidest);
  Architecture widths;
  for (size_t i = 0; i + 1 < map.items.size(); i += 2) {
    const std::string key = fmt::format("{}: {:.80}", place, printable(map.items[i].text));
    const std::optional<Json> width = type.read(map.items[i + 1], key);
    if (!width) throw error(key, "{} is no width", in_words(map.items[i + 1])).fix("give " + type.allowed);
    if (!widths.emplace(map.items[i].text, *width).second)
      throw error(key, "is given twice").fix("keep one of the two");
  }
  return widths;
}

}  // namespace

SettingType architecture_type() {
  return {"a path, or a mapping of layers to widths",
          {{"type", Json::array({"string", "object"})}},
          [](const Yaml& given, const std::string& place) -> std::optional<Json> {
            const Yaml value = given.text.starts_with('{') ? parse_yaml(given.text, place) : given;
            if (value.kind != Yaml::Kind::map) return setting_type::path().read(value, place);
            return std::optional<Json>(std::in_place, widths_in(value, place));
          },
          true};
}

void read_architecture_file(Settings& settings) {
  if (!settings.get("model.architecture").is_string()) return;
  const auto path = settings.get<std::string>("model.architecture");
  const std::string text = read_text_file(path, kLargestArchitecture);
  const Yaml tree = parse_yaml(text, path);
  if (tree.kind != Yaml::Kind::map) {
    throw error(path, "holds no widths")
        .fix("give the architecture.yaml of a search, which has lines such as `irb_05: 32`");
  }
  settings.give(*find_setting("model.architecture"), tree, path);
  for (const std::string_view line : split_lines(text)) {
    if (line.starts_with(kHeading) && settings.get("model.name").is_null())
      settings.give(*find_setting("model.name"), {.text = std::string(trim(line.substr(kHeading.size())))},
                    path);
  }
}

std::string architecture_text(const std::string& model, const Architecture& widths) {
  std::string text = fmt::format("{} {}\n", kHeading, model);
  for (const auto& [layer, width] : widths) text += fmt::format("{}: {}\n", layer, width);
  return text;
}

}  // namespace gradus
