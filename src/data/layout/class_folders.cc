#include "data/layout/class_folders.h"

#include <algorithm>
#include <fstream>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "data/layout/file_spelling.h"
#include "formats/images/formats.h"
#include "formats/text_file.h"

namespace gradus {
namespace {

std::string_view without_ending(std::string_view file) { return file.substr(0, file.rfind('.')); }

/// The path of the deepest folder that holds both.
std::string shared_folder(std::string_view a, std::string_view b) {
  const std::string_view shared = a.substr(0, std::ranges::mismatch(a, b).in1 - a.begin());
  return std::string(shared.substr(0, shared.rfind('/') + 1));
}

std::string parent_of(const Folder& folder) {
  return folder.path.substr(0, folder.path.size() - folder.name.size() - 1);
}

bool starts_as_picture(const fs::path& file) {
  if (size_of_file(file) < 0) return false;
  std::string start(256, '\0');
  start.resize(std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start)).gcount());
  return picture_format_of(start) != nullptr;
}

}  // namespace

void ClassReader::LeftOut::add(const fs::path& folder, const Names& names) {
  if (count == 0 && !names.empty()) first = folder / names[0];
  count += std::ssize(names);
}

std::string ClassReader::LeftOut::in_words(std::string_view reason) const {
  const std::string more = count > 1 ? fmt::format(" and {} more", with_commas(count - 1)) : "";
  return fmt::format("left out, {}: {}{}", reason, first.string(), more);
}

ClassReader::ClassReader(fs::path root, const SourceOptions& options, Numbering& classes, Dataset& dataset)
    : root_(std::move(root)), options_(options), classes_(classes), dataset_(dataset) {
  for (const std::string& name : options.classes) spellings_.emplace(composed(name), name);
}

Split ClassReader::read(const SplitFolder& split, bool trains) {
  return options_.labels == "names" ? read_names(split, trains) : read_folders(split, trains);
}

void ClassReader::finish() const {
  if (loose_.count > 0) {
    dataset_.warnings.push_back(options_.labels == "names"
                                    ? Warning{loose_.in_words("because their names are only numbers"),
                                              "start each name with its class"}
                                    : Warning{loose_.in_words("because they are not in a class folder"),
                                              "move each into the folder of its class"});
  }
  if (others_.count == 0) return;
  const std::string_view format = unread_format_named(others_.first.string());
  dataset_.notes.push_back(others_.in_words(format.empty()
                                                ? "for not being named as pictures"
                                                : fmt::format("since gradus does not read {}", format)));
}

Split ClassReader::read_folders(const SplitFolder& split, bool trains) {
  if (split.classes.empty()) return {};
  // Names start where the class folders lie, so that it does not matter what is around those.
  std::string base = parent_of(*split.classes[0].named);
  for (const ClassFolder& one : split.classes) base = shared_folder(base, parent_of(*one.named));
  const fs::path place = base.empty() ? root_ : (root_ / base).parent_path();
  for (const Folder* above : split.above_classes) loose_.add(root_ / above->path, above->pictures);

  PictureFiles files(place);
  for (const auto& [named, whole] : split.classes) {
    const fs::path folder = (root_ / named->path).parent_path();
    const std::string name = class_name(folder, named->name);
    if (whole->picture_count == 0) {
      refuse_unread_class(*whole);
      // An empty folder keeps its place among the classes. One with other things in it is no class.
      if (is_known(name, trains) && whole->folders.empty() && whole->others.empty()) classes_.of(name);
    } else {
      expect_known(folder, name, trains);
    }
    std::set<std::pair<uint64_t, uint64_t>> visited;
    whole->walk([&](const Folder& inner) {
      if (!inner.failure.empty())
        throw error((root_ / inner.path).string(), "cannot be read: {}", inner.failure)
            .fix("check its permissions");
      if (!visited.insert(inner.identity).second) return;
      others_.add(root_ / inner.path, inner.others);
      if (inner.pictures.empty()) return;
      if (options_.labels != "folders") refuse_masks(inner, *whole);
      const int32_t label = classes_.of(name);
      for (const std::string& picture : inner.pictures) {
        const std::string file = inner.path.substr(base.size()) + picture;
        files.add(file, label, size_of_file(place / file));
      }
    });
  }
  return std::move(files).into_split(place.string());
}

Split ClassReader::read_names(const SplitFolder& split, bool trains) {
  PictureFiles files(root_);
  LeftOut loose = loose_;
  for (const Folder* whole : split.folders) {
    whole->walk([&](const Folder& folder) {
      if (folder.path.size() > whole->path.size() && is_companion(folder.name)) return;
      for (const std::string& picture : folder.pictures) {
        const fs::path file = root_ / folder.path / picture;
        const std::string name = class_name(file, label_in_name(picture));
        // Those of a test folder are often named test_1.jpg.
        if (name.empty() || (!trains && !is_known(name, trains))) {
          loose.add(root_ / folder.path, {picture});
          continue;
        }
        expect_known(file, name, trains);
        files.add(folder.path + picture, classes_.of(name), size_of_file(file));
      }
    });
  }
  Split found = std::move(files).into_split((root_ / split.folders[0]->path / "").parent_path().string());
  if (found.size() > 0) loose_ = loose;
  return found;
}

/// Names that differ only in Unicode normalization are one class, spelled as first seen.
std::string ClassReader::class_name(const fs::path& place, const std::string& name) {
  const std::string text = printable(
      is_utf8(name)
          ? name
          : decode_text(name, place.string(), options_.encoding,
                        "rename it, or name the encoding of its name, as in --data.encoding=windows-1252"));
  return spellings_.emplace(composed(text), text).first->second;
}

bool ClassReader::is_known(const std::string& name, bool trains) const {
  const Names& listed = options_.classes;
  return listed.empty() ? trains || classes_.numbers.contains(name) : std::ranges::count(listed, name) > 0;
}

void ClassReader::expect_known(const fs::path& place, const std::string& name, bool trains) const {
  const Names& listed = options_.classes;
  if (is_known(name, trains) || (options_.allows_other_classes && !listed.empty())) return;
  throw error(place.string(), "\"{}\" is not among the classes {}", name,
              listed.empty() ? "of the training folder" : "in data.classes")
      .fix(fmt::format(
          "{}If it is another spelling of a class, rename it; if not, {}, or leave it out with data.ignore",
          did_you_mean(name, listed.empty() ? classes_.names : listed),
          listed.empty() ? "add training pictures of it" : "add it to the list"));
}

void ClassReader::refuse_masks(const Folder& folder, const Folder& whole_class) const {
  const auto refusal = [&](const std::string& file, const std::string& pattern) {
    return error((root_ / folder.path / file).string(),
                 "seems to be a mask or the like, and no picture to classify")
        .fix(fmt::format(
            "leave those out with --data.ignore='{}'; or, to train on them, add --data.labels=folders",
            pattern));
  };
  if (&folder != &whole_class && folder.picture_count < whole_class.picture_count &&
      is_companion(folder.name))
    throw refusal(folder.pictures[0], fmt::format("*/{}/*", folder.name));
  for (const std::string& picture : folder.pictures) {  // As scan_mask.png beside scan.png.
    const std::string_view stem = without_ending(picture);
    const size_t cut = stem.find_last_of("_-");
    if (cut == std::string_view::npos || stem.back() <= '9' || !is_companion(stem.substr(cut))) continue;
    const std::string start = picture.substr(0, cut) + '.';
    const auto own = std::ranges::lower_bound(folder.pictures, start);
    if (own != folder.pictures.end() && own->starts_with(start))
      throw refusal(picture, fmt::format("*?{}*.*", stem.substr(cut)));
  }
}

/// Such a class would otherwise vanish.
void ClassReader::refuse_unread_class(const Folder& folder) const {
  folder.walk([&](const Folder& inner) {
    if (inner.others.empty()) return;
    const auto refusal = [&](const std::string& cause, std::string_view fix) {
      return error((root_ / folder.path).parent_path().string(), "would be a class, but {}", cause)
          .fix(fmt::format("{}; or leave the folder out with --data.ignore='{}'", fix, folder.name));
    };
    const std::string& file = inner.others[inner.others.size() / 2];
    const std::string_view format = unread_format_named(file);
    const bool is_paper = format == "PDF" && inner.others.size() < 3;
    if (!format.empty() && !is_paper)
      throw refusal(fmt::format("gradus does not read {}, as in \"{}\"", format, file),
                    "convert its files to PNG");
    if (starts_as_picture(root_ / inner.path / file))
      throw refusal(fmt::format("its pictures are not named as such, as \"{}\" shows", file),
                    "give them an ending such as .jpg");
  });
}

std::string label_in_name(std::string_view file) {
  const std::string_view stem = without_ending(file);
  return std::string(stem.substr(0, stem.find_last_not_of("0123456789 ._-()") + 1));
}

}  // namespace gradus
