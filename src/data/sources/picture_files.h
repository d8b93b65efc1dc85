#pragma once

#include <array>
#include <span>

#include "base/files.h"
#include "data/dataset.h"

// What the sources of picture files share.
namespace gradus {

inline constexpr int64_t kMostPictureBytes = int64_t{1} << 30;

/// Labelled files under one folder. Each takes the memory of its name and of three numbers.
class PictureFiles {
 public:
  explicit PictureFiles(fs::path root) : root_(std::move(root)) {}

  void add(std::string_view name, int32_t label, int64_t bytes);
  int64_t size() const { return std::ssize(labels_); }
  std::string_view name(int64_t index) const;
  Split into_split(std::string origin) &&;

 private:
  fs::path root_;
  std::string names_;  ///< Relative to the root, back to back.
  std::vector<int64_t> name_ends_;
  std::vector<int64_t> bytes_;
  std::vector<int32_t> labels_;
};

/// The size of the plain file that a path leads to, or -1.
int64_t size_of_file(const fs::path& path);
/// Whether it ends in .jpg, .png or the like, in any case.
bool is_picture_name(std::string_view name);

/// What a folder's name or a table's field says, as one line of UTF-8.
std::string class_name(std::string_view text);
/// Puts the classes in the listed order, which must hold them all, or else in the order of their names.
/// The labels follow. Warns of classes that a split lacks.
void order_classes(Dataset& dataset, const std::vector<std::string>& listed);

/// What people call the splits, in lower case. Where several can validate, the earliest here does.
inline constexpr auto kTrainNames = std::to_array<std::string_view>({"train", "training"});
inline constexpr auto kValidationNames =
    std::to_array<std::string_view>({"val", "valid", "validation", "test", "testing"});
/// The one of the names that stands for the earliest of the choices, in any case; or an empty one.
std::string choose_split(const std::vector<std::string>& names, std::span<const std::string_view> choices);

/// "a", "b", "c" and 4 more
std::string some_of(const std::vector<std::string>& names);

}  // namespace gradus
