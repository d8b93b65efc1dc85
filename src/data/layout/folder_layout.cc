#include "data/layout/folder_layout.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "data/layout/class_doubts.h"
#include "data/layout/file_spelling.h"
#include "data/sources/picture_files.h"

namespace gradus {
namespace {

using Folders = std::vector<const Folder*>;

class LevelReader {
 public:
  LevelReader(const fs::path& root, const SourceOptions& options, FolderLayout& layout)
      : root_(root), options_(options), layout_(layout) {
    for (const std::string& name : options.classes) known_.insert(composed(name));
  }

  void read(const Folder& tree) {
    const Folder* top = &tree;
    Folders level = level_in(tree);
    while (!find_splits(*top, level) && is_wrapper(*top, level)) level = level_in(*(top = level[0]));
    if (!layout_.has_splits) layout_.splits = {{"train", SplitRole::train, {top}}};

    for (SplitFolder& split : layout_.splits) {
      const bool skips_a_level = is_nested(split);
      for (const Folder* folder : split.folders) find_classes(*folder, split, skips_a_level);
      if (&split != &layout_.train()) continue;
      for (const ClassFolder& one : split.classes) known_.insert(composed(one.named->name));
    }
    if (options_.labels != "auto") return;
    if (!layout_.has_splits) find_splits_in_classes();
    if (const std::optional<Error> doubt = doubt_about_classes(root_, layout_.train(), options_.classes))
      refuse(*doubt);
  }

 private:
  std::string place_of(const Folder& folder) const {
    return (root_ / folder.path / "").parent_path().string();
  }
  bool is_known(const Folder* folder) const { return known_.contains(composed(folder->name)); }
  bool are_known(const Folders& level) const {
    return std::ranges::all_of(level, [&](const Folder* folder) { return is_known(folder); });
  }
  void refuse(const Error& refusal) {
    if (!layout_.refusal) layout_.refusal = refusal;
  }

  /// The sub-folders with pictures, without masks and the like that lie beside a folder such as images.
  Folders level_in(const Folder& folder) {
    Folders level = folder.with_pictures();
    const auto is_no_class = [](const std::string& name) {
      return is_generic(name) || is_companion(name) || role_of(name) != SplitRole::none;
    };
    if (options_.labels == "folders" || !std::ranges::any_of(level, is_generic, &Folder::name) ||
        !std::ranges::all_of(level, is_no_class, &Folder::name))
      return level;
    std::erase_if(level, [&](const Folder* one) {
      if (!is_companion(one->name) || is_known(one)) return false;
      const std::string note = "left out, as masks or the like: " + place_of(*one);
      if (std::ranges::count(layout_.notes, note) == 0) layout_.notes.push_back(note);
      return true;
    });
    return level;
  }

  /// An archive often unpacks into one more folder.
  bool is_wrapper(const Folder& above, const Folders& level) const {
    if (level.size() != 1 || is_known(level[0])) return false;
    const std::string& name = level[0]->name;
    return level[0]->holds_folders() || name == above.name || is_generic(name) ||
           role_of(name) != SplitRole::none || (!known_.empty() && lower_case(name) == "unknown");
  }

  bool find_splits(const Folder& above, const Folders& level) {
    if (are_known(level)) return false;
    const Names names = names_of_folders(level);
    const std::vector<SplitRole> roles = roles_of(names);
    std::string train = find_split(names, options_.splits.train.name);
    const bool is_train_chosen = !train.empty();
    if (train.empty()) train = choose_split(names, kTrainNames);
    if (const auto first = std::ranges::find(roles, SplitRole::train); train.empty() && first != roles.end())
      train = names[first - roles.begin()];
    // As images beside test.
    if (const auto plain = std::ranges::find(roles, SplitRole::none);
        train.empty() && level.size() > 1 && options_.labels != "folders" &&
        std::ranges::count(roles, SplitRole::none) == 1 && is_generic(names[plain - roles.begin()]))
      train = names[plain - roles.begin()];
    if (train.empty()) {
      if (level.size() > 1 && options_.labels != "folders" && std::ranges::count(roles, SplitRole::none) == 0)
        refuse(error(place_of(above), "holds {}, but no train folder with a folder for each class",
                     some_of(names))
                   .fix("give one of these folders as the data; or, if they are classes, add "
                        "--data.labels=folders"));
      return false;
    }
    const Folder& first = *level[std::ranges::find(names, train) - names.begin()];
    if (level.size() == 1 && holds_splits(first)) return false;

    std::vector<SplitFolder> splits{{train, SplitRole::train}};
    for (size_t i = 0; i < level.size(); ++i) {
      if (names[i] == train || (!is_train_chosen && differ_in_numbers(names[i], train))) {
        splits[0].folders.push_back(level[i]);
      } else {
        splits.push_back({names[i], roles[i], {level[i]}});
      }
    }
    const bool is_certain =
        splits.size() == 1 || !find_split(names, options_.splits.validation.name).empty() ||
        std::ranges::any_of(roles, [](SplitRole role) { return role > SplitRole::train; }) ||
        std::ranges::all_of(names, [](const std::string& name) { return role_in(name) != SplitRole::none; });
    if (!first.holds_folders() &&
        (!is_certain || options_.labels == "folders" || !is_plain_split(train, roles)))
      return false;
    if (!is_certain && !is_train_chosen) {
      if (options_.labels == "folders") return false;
      Names others = names;
      std::erase(others, train);
      refuse(error(place_of(first), "may be the training split, or a class beside {}", some_of(others))
                 .fix("give this folder as the data; or, if it is a class, add --data.labels=folders"));
    }
    std::ranges::stable_sort(splits.begin() + 1, splits.end(), {}, [](const SplitFolder& split) {
      return std::tuple(std::ranges::find(kValidationNames, lower_case(split.name)),
                        split.role <= SplitRole::train, split.role);
    });
    layout_.splits = std::move(splits);
    return layout_.has_splits = true;
  }

  /// Whether a folder of pictures without classes can be taken for the training split.
  static bool is_plain_split(const std::string& train, const std::vector<SplitRole>& roles) {
    return (role_in(train) == SplitRole::train || is_generic(train)) &&
           std::ranges::count(roles, SplitRole::none) <= std::ssize(roles) / 2;
  }

  static bool holds_splits(const Folder& folder) {
    const std::vector<SplitRole> roles = roles_of(names_of_folders(folder.with_pictures()));
    return roles.size() > 1 && std::ranges::count(roles, SplitRole::none) == 0;
  }

  /// Whether the classes are one level further down than it seems.
  bool is_nested(const SplitFolder& split) const {
    if (options_.labels != "auto" || &split != &layout_.train()) return options_.labels == "subfolders";
    const Folders level = split.folders[0]->with_pictures();
    return !known_.empty() && std::ranges::all_of(level, [&](const Folder* folder) {
      return !is_known(folder) && folder->holds_folders() && are_known(folder->with_pictures());
    });
  }

  void find_classes(const Folder& folder, SplitFolder& split, bool skips_a_level) {
    const Folders level = level_in(folder);
    split.above_classes.push_back(&folder);
    const bool are_no_classes =
        is_wrapper(folder, level) ||
        (options_.labels != "folders" && !are_known(level) && are_batches(names_of_folders(level)));
    if (are_no_classes || skips_a_level || level.empty()) {
      for (const Folder* inner : level) find_classes(*inner, split, skips_a_level && are_no_classes);
      return;
    }
    const Names names = names_of_folders(level);
    for (const Folder& inner : folder.folders) {
      if (inner.picture_count > 0 && !std::ranges::binary_search(level, &inner)) continue;
      if (is_unlabelled(inner.name, names) && !is_known(&inner) && options_.labels != "folders") {
        layout_.notes.push_back("left out, as pictures without labels: " + place_of(inner));
      } else {
        split.classes.push_back({&inner, &inner});
      }
    }
  }

  /// As in cat/train, cat/test, dog/train and dog/test.
  void find_splits_in_classes() {
    std::vector<SplitFolder> splits{{"train", SplitRole::train},
                                    {"validation", SplitRole::validation},
                                    {"test", SplitRole::test},
                                    {"unlabelled", SplitRole::unlabelled}};
    splits[0].above_classes = layout_.train().above_classes;
    for (const ClassFolder& one : layout_.train().classes) {
      if (one.folder->picture_count == 0) splits[0].classes.push_back(one);
      if (!one.folder->pictures.empty()) return;
      for (const Folder* inner : one.folder->with_pictures()) {
        const auto split = std::ranges::find(splits, role_of(inner->name), &SplitFolder::role);
        if (split == splits.end()) return;
        split->folders.push_back(inner);
        split->classes.push_back({one.named, inner});
      }
    }
    if (splits[0].folders.empty()) return;
    std::erase_if(splits, [](const SplitFolder& split) { return split.folders.empty(); });
    layout_.splits = std::move(splits);
    layout_.has_splits = true;
  }

  const fs::path& root_;
  const SourceOptions& options_;
  FolderLayout& layout_;
  std::set<std::string> known_;  ///< The listed classes, and then those of the training split.
};

}  // namespace

FolderLayout::FolderLayout(const fs::path& root, const Folder& tree, const SourceOptions& options) {
  LevelReader(root, options, *this).read(tree);
}

}  // namespace gradus
