#include "data/layout/picture_finder.h"

#include <curl/curl.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "data/layout/file_spelling.h"
#include "data/sources/picture_files.h"
#include "formats/images/formats.h"

namespace gradus {
namespace {

/// More files of one name than this are not told apart by their context.
constexpr int64_t kMaxNamesakes = 64;

bool is_plain_path(std::string_view text) {
  return std::ranges::none_of(text, [](char letter) { return letter == '\\' || (letter & 0x80) != 0; });
}

/// The names of a path from the last to the first, each with a slash after it, and the file's without its
/// ending. So paths that end alike have keys that start alike.
std::string key_of(std::string_view path) {
  std::string key;
  if (is_picture_name(path)) path = path.substr(0, path.rfind('.'));
  while (!path.empty()) {
    const size_t slash = path.find_last_of("/\\");
    const std::string_view name = path.substr(slash + 1);
    if (!name.empty() && name != "." && name != "..") (key += name) += '/';
    path = path.substr(0, slash == std::string_view::npos ? 0 : slash);
  }
  return is_plain_path(key) ? key : composed(key);
}

bool is_from_elsewhere(std::string_view cell) {
  return cell.starts_with('/') || cell.starts_with('\\') || cell.starts_with('~') || cell.starts_with("..") ||
         cell.find(":/") != std::string_view::npos || cell.find(":\\") == 1;
}

/// What else a cell from a labelling tool may stand for: an address has escapes and a query, and an upload
/// has eight random digits before its name.
Names other_spellings(const std::string& cell) {
  const size_t query = cell.find('?');
  const bool names_file = query != std::string::npos && is_picture_name(cell);
  const std::string path = names_file ? '/' + cell.substr(cell.find('=', query) + 1) : cell.substr(0, query);
  int length = 0;
  const std::unique_ptr<char, decltype(&curl_free)> plain(
      curl_easy_unescape(nullptr, path.c_str(), static_cast<int>(path.size()), &length), curl_free);
  Names spellings{plain ? std::string(plain.get(), length) : path};
  const std::string name = spellings[0].substr(spellings[0].rfind('/') + 1);
  if (name.find_first_not_of("0123456789abcdef") == 8 && name[8] == '-') spellings.push_back(name.substr(9));
  return spellings;
}

}  // namespace

class PictureFinder::Index {
 public:
  explicit Index(const Folder& tree) {
    add(tree, SplitRole::none, false);
    std::ranges::sort(entries_, {}, &Entry::key);
    for (size_t i = 1; i < entries_.size() && !are_names_reused_; ++i) {
      const auto stem = [](const Entry& entry) {
        return std::string_view(entry.key).substr(0, entry.key.find('/'));
      };
      are_names_reused_ =
          entries_[i].role != entries_[i - 1].role && stem(entries_[i]) == stem(entries_[i - 1]);
    }
  }

  /// The best file, and another that is as good.
  Names search(const std::string& cell, const Context& context) const {
    const std::string key = key_of(cell);
    std::span<const Entry> found;
    size_t shared = 0;
    for (size_t end = key.find('/'); end != std::string::npos; end = key.find('/', end + 1)) {
      const std::span<const Entry> narrower = starting_with(key.substr(0, end + 1));
      if (narrower.empty()) break;
      found = narrower;
      shared = end + 1;
    }
    // If the cell's next folder is here, then its file is not.
    if (shared < key.size() && folders_.contains(key.substr(shared, key.find('/', shared) - shared)))
      return {};
    if (shared == key.size() && found.size() > 1) {
      if (const auto in_class = starting_with(key + context.label + '/'); !in_class.empty()) found = in_class;
    }
    if (std::ssize(found) > kMaxNamesakes) return {found[0].path, found[1].path};

    const SplitRole role = context.role == SplitRole::none ? SplitRole::train : context.role;
    const std::string ending = is_picture_name(cell) ? lower_case(cell.substr(cell.rfind('.'))) : "";
    std::vector<std::pair<std::array<bool, 4>, const Entry*>> ranked;
    for (const Entry& entry : found) {
      const bool is_of_other_split = entry.role != role && entry.role > SplitRole::train;
      if ((shared < key.size() && shared < entry.key.size() && !is_from_elsewhere(cell)) ||
          !lower_case(entry.path).ends_with(ending) || (is_of_other_split && are_names_reused_) ||
          (context.role == SplitRole::train && entry.role >= SplitRole::test))
        continue;
      ranked.push_back({{entry.is_companion, !entry.path.starts_with(context.folder), is_of_other_split,
                         entry.role != role},
                        &entry});
    }
    std::ranges::sort(ranked);
    Names best;
    for (size_t i = 0; i < std::min<size_t>(2, ranked.size()) && ranked[i].first == ranked[0].first; ++i)
      best.push_back(ranked[i].second->path);
    return best;
  }

 private:
  struct Entry {
    std::string key, path;
    SplitRole role;
    bool is_companion;
  };

  void add(const Folder& folder, SplitRole role, bool is_in_companion) {
    if (folder.picture_count > 0) folders_.insert(composed(folder.name));
    for (const std::string& picture : folder.pictures)
      entries_.push_back({key_of(folder.path + picture), folder.path + picture, role, is_in_companion});
    const std::vector<const Folder*> level = folder.with_pictures();
    const std::vector<SplitRole> roles = roles_of(names_of_folders(level));
    for (size_t i = 0; i < level.size(); ++i)
      add(*level[i], role == SplitRole::none ? roles[i] : role,
          is_in_companion || is_companion(level[i]->name));
  }

  std::span<const Entry> starting_with(std::string_view start) const {
    return std::ranges::equal_range(entries_, start, {}, [&](const Entry& entry) {
      return std::string_view(entry.key).substr(0, start.size());
    });
  }

  std::vector<Entry> entries_;  ///< By key.
  std::set<std::string> folders_;
  /// Whether two splits have files of one name. A row's picture is then never taken from another split.
  bool are_names_reused_ = false;
};

PictureFinder::PictureFinder(fs::path root, const Names& ignored, const Folder* tree)
    : root_(std::move(root)),
      absolute_root_(fs::absolute(root_ / ".").lexically_normal().string()),
      ignored_(ignored),
      tree_(tree) {}

PictureFinder::~PictureFinder() = default;

PictureFinder::Found PictureFinder::find_exact(const std::string& cell, const std::string& folder) const {
  std::string name = cell.starts_with('/') ? cell : folder + cell;
  int64_t bytes = size_of_file(root_ / name);
  if (bytes < 0 && !is_plain_path(name)) bytes = size_of_file(root_ / (name = spelling_on_disk(root_, name)));
  if (bytes < 0) return {};
  // After a link, ".." does not undo the step before it.
  if (name.find("..") == std::string::npos) name = fs::path(name).lexically_normal().string();
  if (name.starts_with(absolute_root_)) name.erase(0, absolute_root_.size());
  return {name, bytes, true, is_ignored(name, ignored_)};
}

PictureFinder::Found PictureFinder::find(const std::string& cell, const Context& context) {
  if (Found exact = find_exact(cell, context.folder)) return exact;
  if (!index_) index_ = std::make_unique<Index>(tree_ != nullptr ? *tree_ : read_tree(root_, ignored_));
  Names best = index_->search(cell, context);
  if (best.empty() && is_from_elsewhere(cell)) {
    for (const std::string& spelling : other_spellings(cell)) {
      if (best.empty()) best = index_->search(spelling, context);
    }
  }
  if (best.size() == 1) return {best[0], size_of_file(root_ / best[0])};
  if (best.size() == 2) return {.name = best[0], .rival = best[1]};
  if (ignored_.empty()) return {};
  if (!with_ignored_) with_ignored_ = std::make_unique<Index>(read_tree(root_, {}));
  return {.is_ignored = !with_ignored_->search(cell, context).empty()};
}

}  // namespace gradus
