#include "net/hub.h"

#include <algorithm>
#include <fstream>

#include "base/digest.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/text.h"
#include "net/http.h"

namespace gradus {
namespace {

constexpr int kAttempts = 3;

std::string variable(const char* name, const std::string& fallback = "") {
  return expand_home(environment_variable(name).value_or(fallback));
}

fs::path home() { return variable("HF_HOME", cache_home() / "huggingface"); }

std::string token() {
  const fs::path file = variable("HF_TOKEN_PATH", home() / "token");
  const std::string given = variable("HF_TOKEN");
  return std::string(trim(given.empty() && path_exists(file) ? read_file(file, 4096) : given));
}

bool is_word(std::string_view text) {
  return !text.empty() && text[0] != '.' && std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
  });
}

bool is_hash(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

struct Name {
  explicit Name(const std::string& text) {
    const size_t slash = std::min(text.find('/'), text.size());
    const size_t at = std::min(text.find('@', slash), text.size());
    owner = text.substr(0, slash);
    if (slash < at) model = text.substr(slash + 1, at - slash - 1);
    if (at < text.size()) revision = text.substr(at + 1);
  }
  std::string owner, model, revision = "main";
};

/// What the hub says of a file. The commit and the hash become file names, so they are checked first.
struct Blob {
  std::string url, commit, hash;
  int64_t size = 0;
};

Error failure(const std::string& url, const std::string& cause) {
  return error(without_secrets(url), "the download failed: {}", cause)
      .fix(
          "check the network and try again, or fetch config.json and model.safetensors and pass their "
          "folder");
}

Blob look_up(const Name& name, const std::string& revision, const std::string& file) {
  std::string base = variable("HF_ENDPOINT", "https://huggingface.co");
  base.erase(base.find_last_not_of('/') + 1);
  const auto url_at = [&](const std::string& at) {
    return fmt::format("{}/{}/{}/resolve/{}/{}", base, name.owner, name.model, at, file);
  };
  const std::string url = url_at(revision);
  HttpResponse response = perform({.url = url, .token = token()});
  if (response.status == 401 || response.status == 403 || response.status == 404) {
    throw error(without_secrets(url), "the hub answered {}", response.status)
        .fix("check the name, which is no file here either; a private or gated model needs HF_TOKEN");
  }
  if (response.outcome != HttpResponse::Outcome::done) throw failure(url, response.failure);

  const auto header = [&](const char* linked, const char* plain) {
    return response.headers[response.headers.contains(linked) ? linked : plain];
  };
  Blob blob{url, response.headers["x-repo-commit"], header("x-linked-etag", "etag"),
            parse_integer(header("x-linked-size", "content-length")).value_or(-1)};
  if (blob.hash.starts_with("W/")) blob.hash.erase(0, 2);
  std::erase(blob.hash, '"');
  if (!is_hash(blob.commit, 40) || !(is_hash(blob.hash, 40) || is_hash(blob.hash, 64)) || blob.size < 0)
    throw failure(url, "the answer lacks the commit, the checksum or the size that a hub gives");
  return blob;
}

void download_to(const Blob& blob, const fs::path& path) {
  const fs::path partial = path.string() + ".incomplete";
  std::error_code ignored;
  const auto so_far = [&] {
    return path_exists(partial) ? static_cast<int64_t>(fs::file_size(partial, ignored)) : 0;
  };
  announce_download(blob.url, blob.size);
  for (int attempt = 1; so_far() < blob.size; ++attempt) {
    int64_t size = so_far();
    std::ofstream out(partial, std::ios::binary | std::ios::app);
    const HttpResponse response = perform({blob.url, token(), size, [&](std::string_view piece) {
                                             size += std::ssize(piece);
                                             return size <= blob.size && out << piece;
                                           }});
    if (!out.flush())
      throw std::runtime_error(
          fmt::format("{}: cannot be written\n  fix: make room, or set HF_HOME", partial.string()));
    if (response.outcome == HttpResponse::Outcome::cannot_resume || size > blob.size)
      fs::remove(partial, ignored);
    if (size > blob.size) throw failure(blob.url, "it is longer than announced");
    if (size < blob.size && attempt == kAttempts)
      throw failure(blob.url, response.failure.empty() ? "it ended early" : response.failure);
  }
  const std::string bytes = read_file(partial);
  if ((blob.hash.size() == 64 ? sha256(bytes) : git_hash(bytes)) != blob.hash) {
    fs::remove(partial, ignored);
    throw failure(blob.url, "it does not match its checksum");
  }
  sync_to_disk(partial);
  fs::rename(partial, path);
}

}  // namespace

bool is_hub_name(const std::string& name) {
  const Name parts(name);
  return is_word(parts.owner) && is_word(parts.model) && is_word(parts.revision);
}

fs::path hub_file(const std::string& name, const std::string& file) {
  const Name parts(name);
  const fs::path folder = fs::path(variable("HF_HUB_CACHE", home() / "hub")) /
                          fmt::format("models--{}--{}", parts.owner, parts.model);
  const fs::path reference = folder / "refs" / parts.revision;
  const std::string known =
      path_exists(reference) ? std::string(trim(read_file(reference, 4096))) : parts.revision;
  const std::string revision = is_hash(known, 40) ? known : parts.revision;
  if (fs::path cached = folder / "snapshots" / revision / file; path_exists(cached)) return cached;

  if (const std::string offline = lower_case(variable("HF_HUB_OFFLINE"));
      offline == "1" || offline == "true" || offline == "yes" || offline == "on")
    throw error(name, "its {} is not in {}, and HF_HUB_OFFLINE is set", file, folder.string())
        .fix("unset it for one run");
  const Blob blob = look_up(parts, revision, file);
  const fs::path stored = folder / "blobs" / blob.hash;
  fs::path linked = folder / "snapshots" / blob.commit / file;
  for (const fs::path& path : {stored, linked, reference}) make_writable_folder(path.parent_path());
  const FolderLock lock(stored.parent_path(), FolderLock::Busy::wait);
  if (!path_exists(stored)) download_to(blob, stored);
  if (!path_exists(linked)) {
    std::error_code no_links;
    fs::remove(linked, no_links);  // A link whose blob has gone.
    fs::create_symlink(fs::path("../../blobs") / blob.hash, linked, no_links);
    if (no_links) fs::rename(stored, linked);
  }
  if (parts.revision != blob.commit) write_file(reference, blob.commit);
  return linked;
}

}  // namespace gradus
