// A folder that TensorFlow Datasets has prepared. Its JSON is that of protobuf, with 64-bit numbers as
// strings.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "data/sources/picture_files.h"
#include "data/sources/record_files.h"
#include "data/sources/sources.h"
#include "formats/text_file.h"

namespace gradus {
namespace {

using Document = nlohmann::json;
using Pointer = Document::json_pointer;

constexpr const char* kInfo = "dataset_info.json";
constexpr int64_t kMaxShards = 99'999;
constexpr int64_t kMaxRecords = int64_t{1} << 31;
constexpr int64_t kMaxUnnamedClasses = 1'000'000;

Error damaged(const fs::path& file, std::string_view cause) {
  return error(file.string(), "is not as TensorFlow Datasets writes it: {}", cause.substr(0, 200))
      .fix("prepare the data set again");
}

/// Gives the function the file's JSON, and turns what either finds amiss into an Error.
template <class Function>
void with_json(const fs::path& file, Function function) {
  try {
    function(Document::parse(read_text_file(file, kMaxDescriptionBytes)));
  } catch (const Document::exception& failure) {
    const std::string_view text = failure.what();
    throw damaged(file, text.substr(text.find(' ') + 1));
  }
}

int64_t count_in(const Document& value, int64_t most, const fs::path& file) {
  const int64_t count =
      value.is_number_integer() ? value.get<int64_t>() : parse_integer(value.get<std::string>()).value_or(-1);
  if (count < 0 || count > most)
    throw damaged(file, fmt::format("{} is no count up to {}", value.dump(), most));
  return count;
}

std::string fill_in(std::string pattern, const std::map<std::string, std::string>& values) {
  for (const auto& [key, value] : values) {
    if (const size_t at = pattern.find(key); at != std::string::npos) pattern.replace(at, key.size(), value);
  }
  return pattern;
}

RecordFolder::Shards shards_of(const Document& split, const std::string& dataset, const fs::path& file) {
  RecordFolder::Shards shards{split.at("name").get<std::string>()};
  int64_t count = split.contains("numShards") ? count_in(split.at("numShards"), kMaxShards, file) : 0;
  if (split.contains("shardLengths")) {
    count = count_in(split.at("shardLengths").size(), kMaxShards, file);
    for (const Document& length : split.at("shardLengths"))
      shards.records = shards.records.value_or(0) + count_in(length, kMaxRecords, file);
  }
  const std::string pattern =
      fill_in(split.value("filepathTemplate", "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"),
              {{"{DATASET}", dataset},
               {"{SPLIT}", shards.name},
               {"{FILEFORMAT}", "tfrecord"},
               {"{SHARD_X_OF_Y}", "{SHARD_INDEX}-of-{NUM_SHARDS}"}});
  if (pattern.size() > 1000) throw damaged(file, "a file's name is too long");
  for (int64_t i = 0; i < count; ++i) {
    shards.files.push_back(fill_in(pattern, {{"{SHARD_INDEX}", fmt::format("{:05}", i)},
                                             {"{NUM_SHARDS}", fmt::format("{:05}", count)}}));
  }
  return shards;
}

void read_info(RecordFolder& records, const Document& info, const SplitChoices& choices) {
  const fs::path& file = records.description;
  if (const std::string format = info.value("fileFormat", "tfrecord"); format != "tfrecord") {
    throw error(file.string(), "the data is stored as {}, which gradus does not read", format)
        .fix("prepare it with file_format=\"tfrecord\"");
  }
  const auto key = [&](const char* older, const char* newer, const std::string& usual) {
    return info.value(Pointer(newer), info.value(Pointer(older), usual));
  };
  records.picture_key = key("/supervisedKeys/input", "/supervisedKeys/tuple/items/0/featureKey", "image");
  records.label_key = key("/supervisedKeys/output", "/supervisedKeys/tuple/items/1/featureKey", "label");
  for (const Document& split : info.at("splits")) {
    const auto name = split.at("name").get<std::string>();
    const auto is_chosen = [&](const SplitChoice& choice) {
      return !find_split({name}, choice.name).empty();
    };
    if ((is_split_name(name) || is_chosen(choices.train) || is_chosen(choices.validation)) &&
        records.splits.size() < 100) {
      records.splits.push_back(shards_of(split, info.at("name").get<std::string>(), file));
    } else {
      records.splits.push_back({name});
    }
  }
}

/// Their names, or else as many numbers as features.json says, or else none.
std::vector<std::string> classes_in(const fs::path& folder, const std::string& key) {
  std::vector<std::string> classes;
  if (const fs::path file = folder / (key + ".labels.txt"); size_of_file(file) >= 0) {
    const std::string text = read_text_file(file, kMaxDescriptionBytes);
    for (const std::string_view line : split_lines(text)) {
      if (!trim(line).empty()) classes.push_back(printable(trim(line)));
    }
  } else if (const fs::path features = folder / "features.json"; size_of_file(features) >= 0) {
    with_json(features, [&](const Document& all) {
      const Pointer where = Pointer("/featuresDict/features") / key / "classLabel" / "numClasses";
      const int64_t count = all.contains(where) ? count_in(all.at(where), kMaxUnnamedClasses, features) : 0;
      while (std::ssize(classes) < count) classes.push_back(std::to_string(classes.size()));
    });
  }
  return classes;
}

/// Other tools write a dataset_info.json too.
bool is_prepared(const fs::path& folder) {
  const auto is_shard = [](const fs::path& file) {
    return file.extension().string().starts_with(".tfrecord");
  };
  return size_of_file(folder / kInfo) >= 0 &&
         (path_exists(folder / "features.json") || std::ranges::any_of(files_in(folder), is_shard));
}

/// The folder itself, or its one sub-folder, which is named for a version.
std::optional<fs::path> find_prepared(const fs::path& folder) {
  if (is_prepared(folder)) return folder;
  std::vector<std::string> versions;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    const std::string name = entry.path().filename().string();
    if (name.find_first_not_of("0123456789.") == std::string::npos && is_prepared(entry))
      versions.push_back(name);
  }
  if (versions.empty()) return std::nullopt;
  if (versions.size() == 1) return folder / versions[0];
  std::ranges::sort(versions);
  throw error(folder.string(), "holds the versions {}", some_of(versions))
      .fix("give the folder of one of them");
}

}  // namespace

std::optional<Dataset> read_tfds_folder(const fs::path& folder, const SourceOptions& options) {
  const std::optional<fs::path> prepared = find_prepared(folder);
  if (!prepared) return std::nullopt;
  RecordFolder records{*prepared / kInfo};
  std::string name;
  with_json(records.description, [&](const Document& info) {
    read_info(records, info, options.splits);
    name = info.at("name").get<std::string>();
  });
  records.classes = classes_in(*prepared, records.label_key);
  Dataset dataset = read_records(records, options);
  dataset.name = fs::path(printable(name)).filename().string();  // The folder's is only a version.
  return dataset;
}

}  // namespace gradus
