#include "data/layout/folder_tree.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/images/formats.h"

namespace gradus {
namespace {

fs::path real_path(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

/// Whether a link points to an ancestor. Its own path may contain links, so each parent is resolved.
bool leads_up(const fs::path& link) {
  const fs::path target = real_path(link);
  for (fs::path above = fs::absolute(link); above.has_relative_path();) {
    above = above.parent_path();
    if (std::ranges::mismatch(target, real_path(above)).in1 == target.end()) return true;
  }
  return false;
}

/// `path` starts with a slash. A pattern may match from any of its names on.
bool ends_in_match(const std::string& path, const Names& patterns) {
  for (std::string_view pattern : patterns) {
    if (pattern.starts_with("./")) pattern.remove_prefix(1);  // It then matches from the root only.
    if (pattern.ends_with('/')) pattern.remove_suffix(1);
    const std::string whole(pattern);
    if (whole.find('/') != std::string::npos && fnmatch(whole.c_str(), path.c_str(), 0) == 0) return true;
    const size_t first = whole.find('/') == std::string::npos ? path.rfind('/') : 0;
    for (size_t slash = first; slash != std::string::npos; slash = path.find('/', slash + 1)) {
      if (fnmatch(whole.c_str(), &path[slash + 1], 0) == 0) return true;
    }
  }
  return false;
}

void fill_folder(Folder& folder, const fs::path& place, const Names& ignored) {
  struct stat facts{};
  if (stat(place.c_str(), &facts) == 0) folder.identity = {facts.st_dev, facts.st_ino};
  Names inner;
  std::error_code failure;
  std::error_code dangling;
  for (fs::directory_iterator entry(place, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    std::string name = entry->path().filename().string();
    if (is_os_metadata(name) || (!ignored.empty() && ends_in_match('/' + folder.path + name, ignored)))
      continue;
    if (!entry->is_directory(dangling)) {
      (is_picture_name(name) ? folder.pictures : folder.others).push_back(std::move(name));
    } else if (!entry->is_symlink(dangling) || !leads_up(entry->path())) {
      inner.push_back(std::move(name));
    }
  }
  if (failure) folder.failure = failure.message();
  for (Names* names : {&inner, &folder.pictures, &folder.others}) std::ranges::sort(*names);
  folder.picture_count = std::ssize(folder.pictures);
  for (const std::string& name : inner) {
    Folder below{name, folder.path + name + '/'};
    fill_folder(below, place / name, ignored);
    if (below.picture_count == 0 && std::ranges::binary_search(below.others, "config.yaml")) {
      folder.has_runs = true;
      continue;
    }
    if (below.has_runs && below.picture_count == 0 && below.folders.empty() && below.others.empty()) continue;
    folder.picture_count += below.picture_count;
    folder.folders.push_back(std::move(below));
  }
}

}  // namespace

std::vector<const Folder*> Folder::with_pictures() const {
  std::vector<const Folder*> found;
  for (const Folder& folder : folders) {
    if (folder.picture_count > 0) found.push_back(&folder);
  }
  return found;
}

bool Folder::holds_folders() const {
  const size_t inner = with_pictures().size();
  return inner > 0 && pictures.size() <= inner;
}

void Folder::walk(const std::function<void(const Folder&)>& visit) const {
  visit(*this);
  for (const Folder& folder : folders) folder.walk(visit);
}

Folder read_tree(const fs::path& root, const Names& ignored) {
  Folder tree;
  fill_folder(tree, root.empty() ? "." : root, ignored);
  return tree;
}

bool is_ignored(std::string_view path, const Names& patterns) {
  if (patterns.empty()) return false;
  for (std::string part = '/' + std::string(path); !part.empty(); part.resize(part.rfind('/'))) {
    if (ends_in_match(part, patterns)) return true;
  }
  return false;
}

bool is_os_metadata(const std::string& name) {
  constexpr auto kLitter = std::to_array<std::string_view>(
      {"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "@eadir", "$recycle.bin",
       "system volume information", "lost+found", "__pycache__"});
  return name.starts_with('.') || std::ranges::count(kLitter, lower_case(name)) > 0;
}

Names names_of_folders(const std::vector<const Folder*>& folders) {
  Names names;
  for (const Folder* folder : folders) names.push_back(folder->name);
  return names;
}

}  // namespace gradus
