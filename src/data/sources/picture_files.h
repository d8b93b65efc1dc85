#pragma once

#include <array>
#include <map>
#include <span>

#include "base/files.h"
#include "data/dataset.h"

// What the sources of picture files share.
namespace gradus {

/// Gives each name a number, in the order in which they come.
struct Numbering {
  int32_t of(const std::string& name) {
    const auto [entry, is_new] = numbers.try_emplace(name, names.size());
    if (is_new) names.push_back(name);
    return entry->second;
  }

  std::map<std::string, int32_t> numbers;
  std::vector<std::string> names;
};

/// A list of names in one piece of memory.
class PackedNames {
 public:
  void add(std::string_view name) { ends_.push_back((text_ += name).size()); }
  std::string_view operator[](int64_t index) const {
    const size_t start = index == 0 ? 0 : ends_[index - 1];
    return std::string_view(text_).substr(start, ends_[index] - start);
  }

 private:
  std::string text_;
  std::vector<size_t> ends_;
};

/// Labelled files under one folder. Each takes the memory of its name and of three numbers.
class PictureFiles {
 public:
  explicit PictureFiles(fs::path root) : root_(std::move(root)) {}

  void add(std::string_view name, int32_t label, int64_t bytes);
  Split into_split(std::string origin) &&;

 private:
  fs::path root_;
  PackedNames names_;  ///< From the root.
  std::vector<int64_t> bytes_;
  std::vector<int32_t> labels_;
};

/// The size of the plain file that a path leads to, or -1.
int64_t size_of_file(const fs::path& path);
FileStamp stamp_of(const std::string& path);

/// Puts the classes in the listed order, with any others after them, or else in the order of their names.
/// The labels follow. Warns of classes that a split lacks.
void order_classes(Dataset& dataset, const std::vector<std::string>& listed);

/// What people call the splits, in lower case. Where several can validate, the earliest here does.
inline constexpr auto kTrainNames = std::to_array<std::string_view>({"train", "training", "train_weights"});
inline constexpr auto kValidationNames =
    std::to_array<std::string_view>({"val", "valid", "validation", "test", "testing"});
bool is_split_name(const std::string& name);
/// Returns the name that matches the earliest choice, ignoring case, or "" if none does.
std::string choose_split(const std::vector<std::string>& names, std::span<const std::string_view> choices);

}  // namespace gradus
