#include "base/error.h"
#include "base/text.h"
#include "data/sources/picture_files.h"
#include "data/sources/record_files.h"
#include "data/sources/sources.h"
#include "formats/text_file.h"
#include "formats/yaml.h"

namespace gradus {
namespace {

Error misfit(const fs::path& file, const Yaml& where, std::string_view cause) {
  return Error(fmt::format("{}:{}", file.string(), where.line), cause)
      .fix("write it as {class_names: [NAME, ...], splits: {train: {tfrecord_files: [FILE, ...]}}}");
}

std::vector<std::string> names_under(const Yaml& map, std::string_view key, const fs::path& file) {
  const Yaml* list = map.find(key);
  if (list == nullptr || list->kind != Yaml::Kind::list)
    throw misfit(file, list == nullptr ? map : *list, fmt::format("{} is not a list", key));
  std::vector<std::string> names;
  for (const Yaml& item : list->items) {
    if (item.text.empty()) throw misfit(file, item, fmt::format("{} holds something that is no name", key));
    names.push_back(item.text);
  }
  return names;
}

}  // namespace

std::optional<Dataset> read_upstride_folder(const fs::path& folder, const SourceOptions& options) {
  const fs::path file = folder / "dataset_info.yaml";
  if (size_of_file(file) < 0) return std::nullopt;
  const std::string text = read_text_file(file, kMaxDescriptionBytes);
  if (text.find("tfrecord") == std::string::npos) return std::nullopt;  // Other tools use the name too.
  const Yaml info = parse_yaml(text, file.string());

  RecordFolder records{file};
  if (const Yaml* names = info.find("class_names"); names != nullptr && !names->is_null()) {
    for (const std::string& name : names_under(info, "class_names", file))
      records.classes.push_back(printable(name));
  }
  const Yaml* splits = info.find("splits");
  if (splits == nullptr || splits->kind != Yaml::Kind::map) throw misfit(file, info, "splits is not a map");
  // num_examples is not checked: UpStride's writer counts the pictures that it could not read.
  for (size_t i = 0; i < splits->items.size(); i += 2)
    records.splits.push_back(
        {splits->items[i].text, names_under(splits->items[i + 1], "tfrecord_files", file)});
  return read_records(records, options);
}

}  // namespace gradus
