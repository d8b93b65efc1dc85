#include "data/example_list.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <unordered_set>
#include <utility>

#include "base/digest.h"
#include "base/text.h"

namespace gradus {
namespace {

constexpr int32_t kValidation = 1;

uint64_t name_key_of(const Split& split, int64_t index) {
  return split.identify ? split.identify(index).name_key : 0;
}

}  // namespace

void ExampleList::write(const fs::path& path, const Dataset& data) {
  constexpr size_t kEntriesPerWrite = 4096;
  AtomicFile file(path);
  std::vector<Entry> entries;
  for (int32_t number = 0; const Split* split : data.splits()) {
    for (int64_t i = 0; i < split->size(); ++i) {
      const PictureIdentity picture = split->identify ? split->identify(i) : PictureIdentity{};
      entries.push_back({split->digests[i], picture.name_key, picture.bytes, split->labels[i], number});
      if (entries.size() == kEntriesPerWrite) file.append(bytes_of(std::exchange(entries, {})));
    }
    ++number;
  }
  file.append(bytes_of(entries));
  file.commit();
}

ExampleList::ExampleList(std::string_view bytes, const std::string& place)
    : entries_(bytes.size() / sizeof(Entry)) {
  if (!entries_.empty()) std::memcpy(entries_.data(), bytes.data(), bytes_of(entries_).size());
  const auto is_sound = [](const Entry& entry) {
    return entry.label >= 0 && entry.split >= 0 && entry.split < 3;
  };
  if (bytes.size() % sizeof(Entry) != 0 || trained() == 0 || !std::ranges::all_of(entries_, is_sound))
    throw error(place, "is damaged").fix("repeat the run's command on its own data, which writes it again");
}

int64_t ExampleList::trained() const {
  return std::ssize(entries_) - std::ranges::count(entries_, kValidation, &Entry::split);
}

std::vector<uint64_t> ExampleList::trained_digests() const {
  std::vector<uint64_t> digests;
  for (const Entry& entry : entries_) {
    if (entry.split != kValidation && entry.digest != 0) digests.push_back(entry.digest);
  }
  return digests;
}

std::vector<bool> ExampleList::find_trained(const Split& split, bool by_name) const {
  std::unordered_set<uint64_t> digests;
  std::unordered_set<uint64_t> names;
  std::multimap<uint64_t, const Entry*> validated;
  std::unordered_set<uint64_t> validation_keys;
  int64_t readable = 0;
  for (const Entry& entry : entries_) {
    if (entry.split == kValidation) {
      validated.emplace(entry.digest, &entry);
      validation_keys.insert({entry.digest, entry.name_key});
    }
    if (entry.split == kValidation || entry.digest == 0) continue;
    ++readable;
    digests.insert(entry.digest);
    if (by_name && entry.name_key != 0) names.insert(entry.name_key);
  }
  std::vector<bool> is_trained(split.size());
  for (int64_t i = 0; i < split.size(); ++i) {
    const uint64_t name = name_key_of(split, i);
    is_trained[i] = digests.contains(split.digests[i]) || names.contains(name);
    if (!is_trained[i]) continue;
    // The run itself may have had a copy on each side.
    const auto [first, end] = validated.equal_range(split.digests[i]);
    const auto same = std::find_if(first, end, [&](const auto& known) {
      return known.second->name_key == name && known.second->label == split.labels[i];
    });
    if (same == end) continue;
    is_trained[i] = false;
    validated.erase(same);
  }
  if (!by_name || std::ranges::count(is_trained, true) >= readable) return is_trained;
  for (int64_t i = 0; i < split.size(); ++i) {
    if (!validation_keys.contains(split.digests[i]) && !validation_keys.contains(name_key_of(split, i)))
      is_trained[i] = true;
  }
  return is_trained;
}

void ExampleList::restore(Dataset& data) const {
  if (!data.train.read)
    throw error("data.skip_missing", "is for picture files, and {} has none", data.name)
        .fix("restore the data, or start a new run");
  struct Found {
    const Split* split = nullptr;  // Null if it is missing.
    int64_t index = 0;
  };
  const auto present = std::make_shared<const Dataset>(data);
  std::map<std::tuple<uint64_t, uint64_t, int32_t>, Found> places;
  for (const Split* split : present->splits()) {
    for (int64_t i = 0; i < split->size(); ++i)
      places[{split->digests[i], name_key_of(*split, i), split->labels[i]}] = {split, i};
  }

  int64_t missing = 0;
  for (int32_t number = 0; Split* split : data.splits()) {
    const auto examples = std::make_shared<std::vector<std::pair<Entry, Found>>>();
    *split = {.origin = split->origin,
              .is_grey = present->train.is_grey,
              .pixel_range = present->train.pixel_range,
              .budget = present->train.budget};
    for (const Entry& entry : entries_) {
      if (entry.split != number) continue;
      const auto place = places.find({entry.digest, entry.name_key, entry.label});
      missing += place == places.end() ? 1 : 0;
      examples->emplace_back(entry, place == places.end() ? Found() : place->second);
      split->labels.push_back(entry.label);
      split->digests.push_back(entry.digest);
      if (!present->train.is_multi_label()) continue;
      const auto& [from, index] = examples->back().second;
      split->label_sets.push_back(from == nullptr ? std::vector<int32_t>() : from->label_sets[index]);
    }
    split->identify = [examples](int64_t i) {
      return PictureIdentity{(*examples)[i].first.name_key, (*examples)[i].first.bytes};
    };
    split->place = [examples, present](int64_t i) {
      const auto& [from, index] = (*examples)[i].second;
      return from == nullptr ? "a missing picture" : from->place(index);
    };
    split->read = [examples, present](int64_t i, std::string& bytes) {
      const auto& [from, index] = (*examples)[i].second;
      if (from == nullptr) throw MissingPicture("data.skip_missing", "a picture of the run is missing");
      from->read(index, bytes);
    };
    split->digest = [examples, present](int64_t i) {
      const auto& [from, index] = (*examples)[i].second;
      return from == nullptr ? (*examples)[i].first.digest : from->digest(index);
    };
    ++number;
  }
  check_labels(data, std::ssize(data.classes));
  data.notes.push_back(fmt::format("the run goes on without {} of its {}, and takes in no new ones",
                                   with_commas(missing), counted(std::ssize(entries_), "picture")));
}

}  // namespace gradus
