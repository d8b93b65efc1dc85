#include "data/layout/class_doubts.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace gradus {
namespace {

constexpr std::string_view kIfClasses = "add --data.labels=folders";

Names shared_names(const Names& a, const Names& b) {
  Names both;
  std::ranges::set_intersection(a, b, std::back_inserter(both));
  return both;
}

/// One folder among the classes that may be something else.
std::optional<Error> doubt_about_one(const fs::path& root, const Folder& folder, const Names& classes) {
  const std::string place = (root / folder.path).parent_path().string();
  const Names inner = names_of_folders(folder.with_pictures());
  const std::string leave_out = fmt::format("leave it out with --data.ignore='./{}'", folder.path);
  const SplitRole role = role_of(folder.name);
  const bool has_opposite = std::ranges::count(classes, "in" + lower_case(folder.name), lower_case) > 0;
  if ((role == SplitRole::validation || role == SplitRole::test) && !has_opposite) {
    return error(place, "may be a split, or a class")
        .fix(fmt::format(
            "if it is a split, move the classes into a folder train beside it, or {}; if it is a class, {}",
            leave_out, kIfClasses));
  }
  if (shared_names(inner, classes).size() > 1) {
    return error(place, "holds {} again, so it may be a copy of the data, or a class",
                 some_of(shared_names(inner, classes)))
        .fix(fmt::format("{}; or, if it is a class, {}", leave_out, kIfClasses));
  }
  if (is_generic(folder.name) && inner.size() > 1 && folder.holds_folders()) {
    return error(place, "may hold the classes {}, or be a class", some_of(inner))
        .fix(fmt::format("give this folder as the data; or, if it is a class, {}", kIfClasses));
  }
  return std::nullopt;
}

}  // namespace

std::optional<Error> doubt_about_classes(const fs::path& root, const SplitFolder& train,
                                         const Names& listed) {
  std::vector<ClassFolder> classes = train.classes;
  std::erase_if(classes, [](const ClassFolder& one) { return one.folder->picture_count == 0; });
  Names names;
  for (const ClassFolder& one : classes) names.push_back(one.named->name);
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  std::erase_if(classes,
                [&](const ClassFolder& one) { return std::ranges::count(listed, one.named->name) > 0; });
  if (classes.empty() || names.size() < 2) return std::nullopt;

  const std::string place = (root / classes[0].named->path).parent_path().parent_path().string();
  const auto several_sets = [&](const std::string& where) {
    return error(where, "seems to be one of several data sets, each with its splits")
        .fix(fmt::format("give one of them as the data; or, if {} are the classes, {}", some_of(names),
                         kIfClasses));
  };
  if (std::ranges::count(roles_of(names), SplitRole::none) == 0) return several_sets(place);
  for (const ClassFolder& one : classes) {
    if (std::optional<Error> doubt = doubt_about_one(root, *one.named, names)) return doubt;
  }

  // In day/cat, day/dog, night/cat and night/dog, either level may be the classes.
  Names inner = names_of_folders(classes[0].folder->with_pictures());
  for (const ClassFolder& one : classes)
    inner = one.folder->holds_folders() ? shared_names(inner, names_of_folders(one.folder->with_pictures()))
                                        : Names();
  if (classes.size() < 2 || inner.size() < 2 || are_batches(inner) || std::ranges::any_of(inner, is_generic))
    return std::nullopt;
  if (classes[0].folder != classes[0].named)
    return several_sets((root / classes[0].named->path).parent_path().string());
  return error(place, "the classes may be {}, or the {} that each of those holds", some_of(names),
               some_of(inner))
      .fix(fmt::format("{} for the first, or --data.labels=subfolders for the second", kIfClasses));
}

}  // namespace gradus
