#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "data/sources/file_spelling.h"
#include "data/sources/picture_files.h"
#include "data/sources/sources.h"
#include "formats/text_file.h"

namespace gradus {
namespace {

using Names = std::vector<std::string>;

fs::path real_path(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

bool contains(const fs::path& outer, const fs::path& inner) {
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

/// The names in one folder, sorted, without OS metadata files and without symlinks to an ancestor.
struct Listing {
  explicit Listing(const fs::path& folder) {
    std::error_code failure;
    std::error_code dangling;
    for (fs::directory_iterator entry(folder, failure), end; !failure && entry != end;
         entry.increment(failure)) {
      std::string name = entry->path().filename().string();
      if (is_os_metadata(name)) continue;
      if (!entry->is_directory(dangling)) {
        (is_picture_name(name) ? pictures : others).push_back(std::move(name));
      } else if (!entry->is_symlink(dangling) || !leads_up(entry->path())) {
        folders.push_back(std::move(name));
      }
    }
    if (failure)
      throw error(folder.string(), "cannot be read: {}", failure.message()).fix("check its permissions");
    for (Names* names : {&folders, &pictures, &others}) std::ranges::sort(*names);
  }

  /// Whether a symlink points to an ancestor. Its own path may contain symlinks, so each parent is resolved.
  static bool leads_up(const fs::path& link) {
    const fs::path target = real_path(link);
    for (fs::path above = fs::absolute(link); above.has_relative_path();) {
      above = above.parent_path();
      if (contains(target, real_path(above))) return true;
    }
    return false;
  }

  Names folders, pictures, others;
};

std::string class_name(const fs::path& parent, const std::string& folder, const std::string& encoding) {
  return printable(
      is_utf8(folder)
          ? folder
          : decode_text(
                folder, (parent / folder).string(), encoding,
                "rename the folder, or name the encoding of its name, as in --data.encoding=windows-1252"));
}

bool holds_pictures(const fs::path& folder) {
  const Listing listing(folder);
  return !listing.pictures.empty() || std::ranges::any_of(listing.folders, [&](const auto& name) {
    return holds_pictures(folder / name);
  });
}

Names folders_with_pictures(const fs::path& folder) {
  Names names = Listing(folder).folders;
  std::erase_if(names, [&](const std::string& name) { return !holds_pictures(folder / name); });
  return names;
}

/// Files that are left out for one reason.
struct LeftOut {
  void add(const fs::path& folder, const Names& names) {
    if (count == 0 && !names.empty()) first = folder / names[0];
    count += std::ssize(names);
  }
  void report(Names& messages, std::string_view reason) const {
    if (count == 0) return;
    const std::string more = count > 1 ? fmt::format(" and {} more", with_commas(count - 1)) : "";
    messages.push_back(fmt::format("left out, {}: {}{}", reason, first.string(), more));
  }

  int64_t count = 0;
  fs::path first;
};

class Reader {
 public:
  explicit Reader(const SourceOptions& options)
      : listed_(options.classes),
        allows_other_classes_(options.allows_other_classes && !listed_.empty()),
        encoding_(options.encoding) {
    for (const std::string& name : listed_) as_known(name);
  }

  Dataset read(const fs::path& train, const std::optional<fs::path>& validation) && {
    dataset_.train = read_split(train, /*brings_classes=*/true);
    if (validation) dataset_.validation = read_split(*validation, /*brings_classes=*/false);
    loose_.report(dataset_.warnings, "because they are not in a class folder");
    others_.report(dataset_.notes, "for not being named as a JPEG, PNG, WebP, GIF, BMP or TIFF file");
    if (!validation && listed_.empty()) warn_of_splits(train);
    dataset_.classes = labels_.names;
    order_classes(dataset_, listed_);
    return std::move(dataset_);
  }

 private:
  Split read_split(const fs::path& root, bool brings_classes) {
    const Listing listing(root);
    loose_.add(root, listing.pictures);
    PictureFiles files(root);
    for (const std::string& folder : listing.folders) {
      const std::string name = as_known(class_name(root, folder, encoding_));
      const bool is_known = listed_.empty() ? brings_classes || labels_.numbers.contains(name)
                                            : std::ranges::count(listed_, name) > 0;
      if (!holds_pictures(root / folder)) {
        // An empty folder keeps its place among the classes. One with other things in it is no class.
        const Listing inside(root / folder);
        leave_out(root / folder);
        if (is_known && inside.folders.empty() && inside.others.empty()) labels_.of(name);
        continue;
      }
      if (!is_known && !allows_other_classes_) throw stranger(root / folder, name);
      std::set<fs::path> visited;
      collect(root, folder, labels_.of(name), visited, files);
    }
    return std::move(files).into_split(root.string());
  }

  /// Names that differ only in Unicode normalization are one class, spelled as first seen.
  std::string as_known(const std::string& name) {
    return spellings_.emplace(composed(name), name).first->second;
  }

  void leave_out(const fs::path& folder) {
    const Listing listing(folder);
    if (std::ranges::count(listing.others, "config.yaml") > 0) return;  // A run that was started here.
    others_.add(folder, listing.others);
    for (const std::string& inner : listing.folders) leave_out(folder / inner);
  }

  void collect(const fs::path& root, const std::string& folder, int32_t label, std::set<fs::path>& visited,
               PictureFiles& files) {
    if (!visited.insert(real_path(root / folder)).second) return;
    const Listing listing(root / folder);
    others_.add(root / folder, listing.others);
    for (const std::string& picture : listing.pictures) {
      const std::string name = fmt::format("{}/{}", folder, picture);
      files.add(name, label, size_of_file(root / name));
    }
    for (const std::string& inner : listing.folders)
      collect(root, fmt::format("{}/{}", folder, inner), label, visited, files);
  }

  /// Splits under unusual names, such as training_set and test_set, would pass for two classes.
  void warn_of_splits(const fs::path& root) {
    const Names folders = folders_with_pictures(root);
    const Names inner = folders.empty() ? Names() : folders_with_pictures(root / folders[0]);
    const auto holds_the_same = [&](const std::string& name) {
      return folders_with_pictures(root / name) == inner;
    };
    if (inner.size() < 2 || !std::ranges::all_of(folders, holds_the_same)) return;
    dataset_.warnings.push_back(
        fmt::format("the classes {} each hold {}; if they are splits, name them train and val",
                    some_of(folders), some_of(inner)));
  }

  Error stranger(const fs::path& folder, const std::string& name) const {
    const Names& known = listed_.empty() ? labels_.names : listed_;
    return error(folder.string(), "\"{}\" is not among the classes {}", name,
                 listed_.empty() ? "of the training folder" : "in data.classes")
        .fix(fmt::format("rename the folder (the nearest class is \"{}\"), or move it away",
                         nearest(name, known)));
  }

  const Names& listed_;
  bool allows_other_classes_;
  std::string encoding_;
  Dataset dataset_{.image = {0, 0, 3}};
  Numbering labels_;
  std::map<std::string, std::string> spellings_;
  LeftOut loose_, others_;
};

/// `folders` are those in the root that hold pictures.
Dataset read_splits(const fs::path& root, Names folders, const std::string& train,
                    const SourceOptions& options) {
  const auto chosen = [&](const SplitChoice& choice) {
    return choice.name.empty() ? "" : expect_split(root.string(), folders, choice.name);
  };
  const bool is_train_chosen = !chosen(options.splits.train).empty();
  std::string validation = chosen(options.splits.validation);
  const bool has_other_split =
      is_train_chosen || !validation.empty() || !choose_split(folders, kValidationNames).empty();
  std::erase(folders, train);
  if (!has_other_split && !folders.empty()) {
    throw error((root / train).string(), "may be the training split, or a class beside {}", some_of(folders))
        .fix(
            "give this folder as the data; or, if it is a class, move its pictures out of their sub-folders");
  }
  // A test folder often has no labels.
  Names labelled = folders;
  std::erase_if(labelled, [&](const auto& name) { return folders_with_pictures(root / name).empty(); });
  if (validation.empty()) validation = choose_split(labelled, kValidationNames);
  const bool is_apart = !validation.empty() && validation != train;
  Dataset dataset =
      Reader(options).read(root / train, is_apart ? std::optional(root / validation) : std::nullopt);
  if (validation == train) dataset.validation = dataset.train;
  std::erase(folders, validation);
  dataset.unused_splits = folders;
  return dataset;
}

}  // namespace

std::optional<Dataset> read_class_folders(const fs::path& folder, const SourceOptions& options) {
  const Names& classes = options.classes;
  const Names folders = folders_with_pictures(folder);
  if (folders.empty()) return std::nullopt;
  const auto holds_classes = [&](const std::string& name) {
    // A class may have a sub-folder or two; a split may have a stray picture or two.
    const size_t inner = folders_with_pictures(folder / name).size();
    return inner > 0 && Listing(folder / name).pictures.size() <= inner;
  };
  std::string train = find_split(folders, options.splits.train.name);
  if (train.empty()) train = choose_split(folders, kTrainNames);
  const auto is_listed = [&](const std::string& name) {
    return std::ranges::count(classes, class_name(folder, name, options.encoding)) > 0;
  };
  const bool all_listed = std::ranges::all_of(folders, is_listed);
  if (!all_listed && !train.empty() && holds_classes(train))
    return read_splits(folder, folders, train, options);
  // An archive often unpacks into one more folder.
  if (!all_listed && folders.size() == 1 && holds_classes(folders[0]))
    return read_class_folders(folder / folders[0], options);

  if (!all_listed && std::ranges::all_of(folders, is_split_name)) {
    throw error(folder.string(), "holds {}, but no train folder with a folder for each class",
                some_of(folders))
        .fix("lay the pictures out as train/CLASS/FILE, or give a CSV of files and labels");
  }
  if (classes.empty() && folders.size() == 1) {
    throw error(folder.string(), "has pictures of one class only, {}", some_of(folders))
        .fix("give each class a folder, or give a CSV of files and labels");
  }
  Dataset dataset = Reader(options).read(folder, std::nullopt);
  pick_splits(dataset, folder.string(), options.splits);
  return dataset;
}

}  // namespace gradus
