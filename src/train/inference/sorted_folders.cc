#include "train/inference/sorted_folders.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "base/signals.h"
#include "base/text.h"
#include "train/inference/label_scores.h"

namespace gradus {
namespace {

/// At most so many bytes, without splitting a character.
std::string shortened(std::string name, size_t bytes) {
  if (name.size() <= bytes) return name;
  while (bytes > 0 && (static_cast<unsigned char>(name[bytes]) & 0xC0) == 0x80) --bytes;
  name.resize(bytes);
  return name;
}

/// One plain, visible name, which the file systems of memory cards and network shares take too.
std::string folder_name_of(const std::string& label) {
  std::string name = shortened(label, 200);
  const auto is_forbidden = [](unsigned char letter) {
    return letter < ' ' || std::strchr(R"(/\:*?"<>|)", letter) != nullptr;
  };
  std::ranges::replace_if(name, is_forbidden, '_');
  return name.empty() || name[0] == '.' ? "_" + name : name;
}

bool has_content_of(const fs::path& copy, const fs::path& picture) {
  std::error_code failure;
  return fs::file_size(copy, failure) == fs::file_size(picture) &&
         read_file(copy, kMaxPictureBytes) == read_file(picture, kMaxPictureBytes);
}

}  // namespace

SortedFolders::SortedFolders(fs::path root, const PredictionWriter& writer)
    : root_(std::move(root)), writer_(writer) {
  make_writable_folder(root_);
  std::set<std::string> taken{"_unfamiliar", "_unsure", "_no_label"};
  for (const std::string& label : writer.classes) {
    std::string name = folder_name_of(label);
    for (int number = 2; !taken.insert(lower_case(name)).second; ++number)
      name = fmt::format("{}-{}", folder_name_of(label), number);
    folders_.push_back(name);
  }
}

void SortedFolders::add(const fs::path& picture, const Prediction& prediction) {
  const std::vector<double>& probabilities = prediction.probabilities;
  if (probabilities.empty()) return;
  Json marks = writer_.marks(prediction);
  fs::path apart = marks["unsure"] == true ? "_unsure" : "";
  if (marks["unfamiliar"] == true) apart = "_unfamiliar";
  if (!writer_.is_multi_label())
    return copy_into(apart / folders_[std::ranges::max_element(probabilities) - probabilities.begin()],
                     picture);
  const std::vector<int32_t> labels = labels_found(probabilities, writer_.thresholds);
  if (labels.empty()) copy_into(apart / "_no_label", picture);
  for (const int32_t label : labels) copy_into(apart / folders_[label], picture);
}

void SortedFolders::copy_into(const fs::path& inner, const fs::path& picture) const {
  fs::path folder = root_;
  for (const fs::path& part : inner) {
    folder /= part;
    if (fs::is_symlink(folder))
      throw error(folder.string(), "is a link, and may lead out of the folder")
          .fix("sort into another folder");
  }
  make_writable_folder(folder);
  const DeferredSignals deferred;  // So that no copy is cut short.
  const std::string stem = shortened(picture.stem().string(), 200);
  const std::string extension = shortened(picture.extension().string(), 20);
  for (int number = 1;; ++number) {
    const fs::path copy = folder / (number == 1 ? picture.filename().string()
                                                : fmt::format("{}-{}{}", stem, number, extension));
    if (fs::exists(fs::symlink_status(copy))) {
      if (has_content_of(copy, picture)) return;
      continue;
    }
    std::error_code failure;
    if (fs::copy_file(picture, copy, failure)) return;
    if (failure == std::errc::file_exists) continue;
    const std::string cause = failure.message();
    fs::remove(copy, failure);
    throw error(copy.string(), "cannot be written: {}", cause).fix("make room, and run the command again");
  }
}

}  // namespace gradus
