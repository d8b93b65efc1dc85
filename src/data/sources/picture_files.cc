#include "data/sources/picture_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>

#include "base/digest.h"
#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "data/labels.h"
#include "data/layout/file_spelling.h"

namespace gradus {
namespace {

std::vector<std::string> in_order(std::vector<std::string> names) {
  std::ranges::sort(names);  // UTF-8 sorts by code point.
  if (std::ranges::all_of(names, [](const std::string& name) { return parse_integer(name).has_value(); }))
    std::ranges::stable_sort(names, {}, parse_integer);
  return names;
}

void warn_of_twins(Dataset& dataset) {
  std::map<std::string, std::string> by_meaning;
  for (const std::string& name : dataset.classes) {
    const std::optional<double> number = parse_number(name);
    const auto [twin, is_new] =
        by_meaning.emplace(number ? fmt::to_string(*number) : lower_case(composed(name)), name);
    if (is_new) continue;
    dataset.warnings.push_back(
        {fmt::format("the classes {} may be one, spelled in two ways", some_of({twin->second, name})),
         "if so, spell them alike"});
    return;
  }
}

void warn_of_absent_classes(Dataset& dataset, const Split& split) {
  const std::vector<int64_t> counts = label_counts(split, std::ssize(dataset.classes));
  std::vector<std::string> absent;
  for (size_t label = 0; label < counts.size(); ++label) {
    if (counts[label] == 0) absent.push_back(dataset.classes[label]);
  }
  if (split.size() > 0 && !absent.empty())
    dataset.warnings.push_back({fmt::format("{} has no picture of {}", split.origin, some_of(absent)),
                                "add some, or leave the class out with data.ignore"});
}

uint64_t digest_of(const fs::path& path) {
  const int64_t size = size_of_file(path);
  if (size < 0 || size > kMaxPictureBytes) return 0;
  try {
    ContentHash hash;
    read_in_chunks(path, [&](std::string_view piece) { hash.add(piece); });
    return hash.value();
  } catch (const Error&) {
    return 0;
  }
}

}  // namespace

FileStamp stamp_of(const std::string& path) {
  struct stat facts{};
  if (stat(path.c_str(), &facts) != 0) return {};
  // ctime cannot be set, so it reveals a change even if mtime was restored.
  const std::array<int64_t, 6> numbers{static_cast<int64_t>(facts.st_ino),
                                       facts.st_size,
                                       facts.st_mtim.tv_sec,
                                       facts.st_mtim.tv_nsec,
                                       facts.st_ctim.tv_sec,
                                       facts.st_ctim.tv_nsec};
  using namespace std::chrono;
  const system_clock::time_point changed(seconds(facts.st_ctim.tv_sec) + nanoseconds(facts.st_ctim.tv_nsec));
  const milliseconds tick(facts.st_ctim.tv_nsec == 0 ? 2000 : 20);
  return {content_hash(bytes_of(numbers)), abs(system_clock::now() - changed) < tick};
}

void PictureFiles::add(std::string_view name, int32_t label, int64_t bytes) {
  names_.add(name);
  bytes_.push_back(bytes);
  labels_.push_back(label);
}

Split PictureFiles::into_split(std::string origin) && {
  Split split{std::move(origin), std::move(labels_)};
  const auto files = std::make_shared<const PictureFiles>(std::move(*this));
  split.place = [files](int64_t index) { return (files->root_ / files->names_[index]).string(); };
  split.read = [place = split.place](int64_t index, std::string& bytes) {
    const fs::path path = place(index);
    if (size_of_file(path) < 0 && path_exists(path))  // Reading a pipe would never end.
      throw error(path.string(), "is not a plain file").fix("remove it");
    bytes = read_file(path, kMaxPictureBytes);
  };
  split.read_ahead = [files](int64_t index) {
    if (files->bytes_[index] <= 0 || files->bytes_[index] > kMaxPictureBytes) return;
    const int file = open((files->root_ / files->names_[index]).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0) return;
    posix_fadvise(file, 0, 0, POSIX_FADV_WILLNEED);
    close(file);
  };
  split.identify = [files](int64_t index) {
    return PictureIdentity{derive_key(0, files->names_[index]), files->bytes_[index]};
  };
  split.digest = [place = split.place](int64_t index) { return digest_of(place(index)); };
  split.stamp = [place = split.place](int64_t index) { return stamp_of(place(index)); };
  return split;
}

int64_t size_of_file(const fs::path& path) {
  std::error_code failure;
  const uintmax_t size = fs::file_size(path, failure);
  return failure ? -1 : static_cast<int64_t>(size);
}

void order_classes(Dataset& dataset, const std::vector<std::string>& listed) {
  const std::vector<std::string> found = std::move(dataset.classes);
  dataset.classes = listed.empty() ? in_order(found) : listed;
  if (listed.empty()) warn_of_twins(dataset);
  std::map<std::string_view, int32_t> labels;
  std::vector<std::string> others;
  for (int32_t label = 0; label < std::ssize(dataset.classes); ++label)
    labels.emplace(dataset.classes[label], label);
  for (const std::string& name : found) {
    if (labels.emplace(name, labels.size()).second) others.push_back(name);
  }
  std::vector<int32_t> numbers;
  for (const std::string& name : found) numbers.push_back(labels.at(name));
  for (Split* split : {&dataset.train, &dataset.validation}) renumber_labels(*split, numbers);
  dataset.classes.insert(dataset.classes.end(), others.begin(), others.end());
  if (!others.empty()) return;
  for (const Split* split : {&dataset.train, &dataset.validation}) warn_of_absent_classes(dataset, *split);
}

bool is_split_name(const std::string& name) {
  return !choose_split({name}, kTrainNames).empty() || !choose_split({name}, kValidationNames).empty();
}

std::string choose_split(const std::vector<std::string>& names, std::span<const std::string_view> choices) {
  for (const std::string_view choice : choices) {
    const auto found = std::ranges::find(names, choice, lower_case);
    if (found != names.end()) return *found;
  }
  return "";
}

}  // namespace gradus
