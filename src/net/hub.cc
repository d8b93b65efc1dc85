#include "net/hub.h"

#include <algorithm>

#include "base/environment.h"
#include "base/error.h"
#include "base/text.h"
#include "net/backoff.h"
#include "net/download.h"

namespace gradus {
namespace {

constexpr const char* kAdvice =
    "check the network and try again, or fetch config.json and model.safetensors and pass their folder";

std::string variable(const char* name, const std::string& fallback = "") {
  return expand_home(environment_variable(name).value_or(fallback));
}

bool is_on(const char* name) {
  const std::string value = lower_case(variable(name));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

fs::path home() { return variable("HF_HOME", cache_home() / "huggingface"); }

std::string token() {
  if (is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  const fs::path file = variable("HF_TOKEN_PATH", home() / "token");
  const std::string given = variable("HF_TOKEN");
  return std::string(trim(given.empty() && path_exists(file) ? read_file(file, 4096) : given));
}

bool is_word(std::string_view text) {
  return !text.empty() && text[0] != '.' && std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
  });
}

/// Such as main, v1.0 or refs/pr/1.
bool is_revision(std::string_view text) {
  const size_t slash = text.find('/');
  return is_word(text.substr(0, slash)) &&
         (slash == std::string_view::npos || is_revision(text.substr(slash + 1)));
}

bool is_hash(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string header(const HttpHeaders& headers, const std::string& name) {
  return headers.contains(name) ? headers.at(name) : "";
}

std::string hash_in(const HttpHeaders& headers) {
  std::string hash = header(headers, headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
  if (hash.starts_with("W/")) hash.erase(0, 2);
  std::erase(hash, '"');
  return hash;
}

/// The commit and the hash become file names, so they are checked first.
bool describe_a_file(const HttpHeaders& headers) {
  return is_hash(header(headers, "x-repo-commit"), 40) &&
         (is_hash(hash_in(headers), 40) || is_hash(hash_in(headers), 64));
}

/// The hub's own answer. The storage that it redirects to is not asked, since that may refuse HEAD.
HttpResponse ask_for_headers(const std::string& url) {
  HttpRequest request{.url = url, .token = token(), .has_enough = describe_a_file};
  request.timeout_seconds =
      std::clamp(parse_number(variable("HF_HUB_ETAG_TIMEOUT")).value_or(10), 0.001, 86400.0);
  for (Backoff backoff(url);;) {
    HttpResponse response = perform(request);
    if ((response.status == 403 || response.status == 405 || response.status == 501) && !request.receive) {
      request.receive = [](std::string_view) { return false; };
    } else if (response.outcome == HttpResponse::Outcome::timed_out) {
      throw download_failure(url,
                             fmt::format("the hub has not answered within {:g} s", request.timeout_seconds),
                             "check the network, or raise HF_HUB_ETAG_TIMEOUT");
    } else if (!backoff.wait_after(response)) {
      return response;
    }
  }
}

struct Blob {
  RemoteFile file;
  std::string commit;
};

Blob look_up(const std::string& url) {
  const HttpResponse response = ask_for_headers(url);
  if (response.status == 401 && !token().empty()) throw expired_token(url);
  if (response.status == 401 || response.status == 403 || response.status == 404) {
    throw error(without_secrets(url), "the hub answered {}", response.status)
        .fix("check the name, which is no file here either; a private or gated model needs HF_TOKEN");
  }
  if (response.status >= 400 || response.outcome == HttpResponse::Outcome::failed) {
    throw download_failure(
        url,
        response.failure.empty() ? fmt::format("the hub answered {}", response.status) : response.failure,
        kAdvice);
  }
  const HttpHeaders& headers = response.headers;
  if (!describe_a_file(headers))
    throw download_failure(url, "the answer lacks the commit or the checksum that a hub gives", kAdvice);
  std::optional<int64_t> size = parse_integer(header(headers, "x-linked-size"));
  if (!size && response.status == 200) size = parse_integer(header(headers, "content-length"));
  if (size <= 0) size.reset();  // Some servers answer HEAD with a length of 0.
  return {{url, size, hash_in(headers), token()}, header(headers, "x-repo-commit")};
}

/// Where the file system has no links, the snapshot gets the blob itself.
void link_to_blob(const fs::path& blob, const fs::path& link) {
  const fs::path fresh = link.parent_path() / ("." + unique_suffix());
  std::error_code failure;
  fs::create_symlink("../../blobs" / blob.filename(), fresh, failure);
  fs::rename(failure ? blob : fresh, link, failure);
  if (failure && !path_exists(link)) throw fs::filesystem_error("cannot be written", link, failure);
}

}  // namespace

bool HubModel::has_prefix(std::string_view name) {
  return name.starts_with("hf-hub:") || name.starts_with("hf_hub:");
}

std::optional<HubModel> HubModel::named(std::string_view name) {
  if (has_prefix(name)) name.remove_prefix(name.find(':') + 1);
  const size_t slash = name.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const size_t at = std::min(name.find('@', slash), name.size());
  HubModel model;
  model.owner_ = name.substr(0, slash);
  model.model_ = name.substr(slash + 1, at - slash - 1);
  if (at < name.size()) model.revision_ = name.substr(at + 1);
  if (!is_word(model.owner_) || !is_word(model.model_) || !is_revision(model.revision_)) return std::nullopt;
  return model;
}

fs::path HubModel::folder() const {
  return fs::path(variable("HF_HUB_CACHE", home() / "hub")) / fmt::format("models--{}--{}", owner_, model_);
}

std::string HubModel::url_of(const std::string& file) const {
  std::string base = variable("HF_ENDPOINT", "https://huggingface.co");
  base.erase(base.find_last_not_of('/') + 1);
  return fmt::format("{}/{}/{}/resolve/{}/{}", base, owner_, model_, percent_encoded(revision_), file);
}

std::optional<fs::path> HubModel::cached(const std::string& file) const {
  const fs::path reference = folder() / "refs" / revision_;
  const std::string commit =
      path_exists(reference) ? std::string(trim(read_file(reference, 4096))) : revision_;
  const fs::path path = folder() / "snapshots" / commit / file;
  return is_hash(commit, 40) && path_exists(path) ? std::optional(path) : std::nullopt;
}

fs::path HubModel::fetch(const std::string& file, const std::vector<std::string>& files) const {
  const auto missing = std::ranges::find_if(files, [&](const std::string& name) { return !cached(name); });
  if (const std::optional<fs::path> path = cached(file); path && missing == files.end()) return *path;
  if (is_on("HF_HUB_OFFLINE")) {
    throw error(owner_ + "/" + model_, "its {} is not in {}, and HF_HUB_OFFLINE is set",
                missing == files.end() ? file : *missing, folder().string())
        .fix("unset it for one run");
  }

  const auto [remote, commit] = look_up(url_of(file));
  const fs::path blob = folder() / "blobs" / remote.hash;
  const fs::path reference = folder() / "refs" / revision_;
  fs::path link = folder() / "snapshots" / commit / file;
  if (!path_exists(link)) {
    download(remote, blob, kAdvice);
    make_writable_folder(link.parent_path());
    link_to_blob(blob, link);
  }
  if (revision_ != commit) {
    make_writable_folder(reference.parent_path());
    write_file(reference, commit);
  }
  return link;
}

}  // namespace gradus
