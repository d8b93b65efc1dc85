#include "train/search/alpha_file.h"

#include "base/text.h"
#include "formats/json.h"
#include "formats/json_reader.h"

namespace gradus {
namespace {

std::string key_of(const std::string& layer) { return layer + "_savable"; }

}  // namespace

void write_alphas(const fs::path& path, const SearchSpace& space, const AlphaHistory& history) {
  Json tree = Json::object();
  for (const auto& [epoch, alphas] : history) {
    Json& entry = tree[std::to_string(epoch)];
    for (size_t i = 0; i < alphas.size(); ++i) {
      for (const std::string& layer : space.masks[i].layers) entry[key_of(layer)] = alphas[i];
    }
  }
  write_file(path, tree.dump() + "\n");
}

AlphaHistory read_alphas(const fs::path& path, const SearchSpace& space) {
  if (!path_exists(path)) return {};
  try {
    const auto tree = parse_json(read_file(path));
    AlphaHistory history;
    for (const auto& [key, entry] : tree.items()) {
      Alphas& alphas = history[parse_integer(key).value_or(0)];
      for (const auto& [layers, widths] : space.masks) {
        alphas.push_back(entry.at(key_of(layers[0])).get<std::vector<float>>());
        if (alphas.back().size() != widths.size()) return {};
      }
    }
    return history;
  } catch (const nlohmann::json::exception&) {
    return {};
  }
}

}  // namespace gradus
