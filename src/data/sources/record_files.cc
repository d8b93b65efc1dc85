#include "data/sources/record_files.h"

#include <algorithm>
#include <memory>
#include <set>

#include "base/digest.h"
#include "base/error.h"
#include "base/random.h"
#include "base/table.h"
#include "base/text.h"
#include "data/sources/picture_files.h"
#include "formats/example.pb.h"
#include "formats/tfrecord.h"

namespace gradus {
namespace {

constexpr int64_t kMaxClasses = 1'000'000;
constexpr int64_t kNoLabel = -1;  // As in the test splits of competitions.

std::string place_of(const fs::path& file, int64_t record) {
  return fmt::format("{}, record {}", file.string(), record + 1);
}

struct Labelled {
  std::string picture;
  int64_t label;
};

Labelled take_example(RecordReader& reader, const RecordFolder& folder, const std::string& place) {
  const std::optional<std::string> record = reader.next();
  if (!record) {
    throw error(place, "is damaged or cut short, at byte {}", reader.position())
        .fix("copy or write the file again, without compression");
  }
  proto::Example example;
  if (!example.ParseFromString(*record))
    throw error(place, "is not an Example of TensorFlow").fix("write each record as a tf.train.Example");
  proto::Example::Feature picture;
  proto::Example::Feature label;
  std::vector<std::string> keys;
  for (proto::Example::Entry& entry : *example.mutable_features()->mutable_entry()) {
    keys.push_back(entry.key());
    if (entry.key() == folder.picture_key) picture = std::move(*entry.mutable_feature());
    if (entry.key() == folder.label_key) label = std::move(*entry.mutable_feature());
  }
  if (picture.bytes().value_size() != 1 || label.integers().value_size() != 1) {
    std::ranges::sort(keys);
    throw error(place, R"(does not have one picture as "{}" and one number as "{}"; its features are [{}])",
                folder.picture_key, folder.label_key, some_of(keys))
        .fix("give a data set of pictures with one class each");
  }
  return {std::move(*picture.mutable_bytes()->mutable_value(0)), label.integers().value(0)};
}

/// Where the records of a split lie.
struct RecordIndex {
  struct Record {
    int64_t position, picture_bytes;
    int32_t file, number;
  };

  RecordFolder folder;
  std::vector<fs::path> files;
  std::vector<Record> records;
};

void attach(Split& split, const std::shared_ptr<const RecordIndex>& index) {
  split.place = [index](int64_t i) {
    return place_of(index->files[index->records[i].file], index->records[i].number);
  };
  split.read = [index, place = split.place](int64_t i, std::string& bytes) {
    RecordReader reader(index->files[index->records[i].file]);
    reader.seek(index->records[i].position);
    bytes = take_example(reader, index->folder, place(i)).picture;
  };
  split.identify = [index](int64_t i) {
    return PictureIdentity{threefry(0, i), index->records[i].picture_bytes};
  };
  split.digest = [read = split.read](int64_t i) -> uint64_t {
    try {
      std::string bytes;
      read(i, bytes);
      return content_hash(bytes);
    } catch (const Error&) {
      return 0;
    }
  };
}

/// Empty if `may_lack_labels` and the first record has none.
Split read_split(const RecordFolder& folder, const std::string& name, bool may_lack_labels) {
  const RecordFolder::Shards& shards = *find_named(folder.splits, name);
  const int64_t classes = folder.classes.empty() ? kMaxClasses : std::ssize(folder.classes);
  const auto index = std::make_shared<RecordIndex>(folder);
  Split split{fmt::format("{}, split {}", folder.description.string(), name)};
  for (int32_t file = 0; file < std::ssize(shards.files); ++file) {
    const fs::path& path = index->files.emplace_back(folder.description.parent_path() / shards.files[file]);
    RecordReader reader(path);
    for (int32_t number = 0; reader.position() < reader.size(); ++number) {
      const int64_t position = reader.position();
      const std::string place = place_of(path, number);
      const auto [picture, label] = take_example(reader, folder, place);
      if (label == kNoLabel && may_lack_labels && split.size() == 0) return {};
      if (label < 0 || label >= classes) {
        throw error(place, "has the label {}, but the classes are 0 to {}", label, classes - 1)
            .fix("mend the label, or the list of classes");
      }
      split.labels.push_back(static_cast<int32_t>(label));
      index->records.push_back({position, std::ssize(picture), file, number});
      split.digests.push_back(content_hash(picture));
    }
  }
  if (shards.records.value_or(split.size()) != split.size()) {
    throw error(split.origin, "should have {} records, but its files hold {}", shards.records.value_or(0),
                split.size())
        .fix("copy or prepare the data set again");
  }
  attach(split, index);
  return split;
}

}  // namespace

Dataset read_records(const RecordFolder& folder, const SourceOptions& options) {
  const std::vector<std::string>& listed = options.classes;
  const std::vector<std::string> names = names_of(folder.splits);
  const auto chosen = [&](const SplitChoice& choice) {
    return choice.name.empty() ? "" : expect_split(folder.description.string(), names, choice.name);
  };
  const std::string train =
      options.splits.train.name.empty() ? choose_split(names, kTrainNames) : chosen(options.splits.train);
  const std::string validation = chosen(options.splits.validation);
  std::vector<std::string> unused = names;
  if (train.empty()) {
    throw error(folder.description.string(), "has no split named train; its splits are [{}]", some_of(unused))
        .fix("name the one to train on in data.train_split");
  }
  Dataset dataset{.image = {0, 0, 3}, .classes = folder.classes};
  dataset.train = read_split(folder, train, /*may_lack_labels=*/false);
  if (dataset.train.size() == 0) throw error(dataset.train.origin, "has no records").fix("write it again");
  std::erase(unused, train);
  if (!validation.empty()) {
    dataset.validation =
        validation == train ? dataset.train : read_split(folder, validation, /*may_lack_labels=*/false);
    if (dataset.validation.size() == 0)
      throw error(dataset.validation.origin, "has no records").fix("write it again");
    std::erase(unused, validation);
  }
  for (const std::string_view choice : kValidationNames) {
    const std::string name = choose_split(unused, {&choice, 1});
    if (name.empty() || dataset.validation.size() > 0) continue;
    dataset.validation = read_split(folder, name, /*may_lack_labels=*/true);
    if (dataset.validation.size() > 0) std::erase(unused, name);
  }
  dataset.unused_splits = unused;

  const std::set<std::string> wanted(listed.begin(), listed.end());
  const auto is_wanted = [&](const std::string& name) { return wanted.contains(name); };
  if (!folder.classes.empty() && std::ranges::all_of(folder.classes, is_wanted))
    order_classes(dataset, listed);
  return dataset;
}

}  // namespace gradus
