#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace gradus {

/// A model on the Hugging Face hub. Its files go into the cache that the hub's own client keeps.
class HubModel {
 public:
  /// From OWNER/MODEL, perhaps after hf-hub: and before @REVISION. Nothing for any other text.
  static std::optional<HubModel> named(std::string_view name);
  static bool has_prefix(std::string_view name);

  /// The file in the cache, at the commit that the revision stood for when it was last looked up.
  std::optional<fs::path> cached(const std::string& file) const;
  /// The same, if the cache has all of `files`. Otherwise the revision is looked up again, so that all come
  /// from one commit, and the file is downloaded.
  fs::path fetch(const std::string& file, const std::vector<std::string>& files) const;

 private:
  fs::path folder() const;
  std::string url_of(const std::string& file) const;

  std::string owner_, model_, revision_ = "main";
};

}  // namespace gradus
