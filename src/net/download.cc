#include "net/download.h"

#include <algorithm>
#include <fstream>

#include "base/digest.h"
#include "base/messages.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "net/backoff.h"

namespace gradus {
namespace {

constexpr std::string_view kIncomplete = ".incomplete";
/// The limit for a file whose size nobody states.
constexpr int64_t kLargestUnsized = int64_t{32} << 30;

/// What any process has of the file so far.
std::vector<fs::path> partial_files(const fs::path& path) {
  std::vector<fs::path> files = files_in(path.parent_path());
  std::erase_if(files, [&](const fs::path& file) {
    return !file.filename().string().starts_with(path.filename().string() + ".") ||
           file.extension() != kIncomplete;
  });
  return files;
}

/// This process's copy of the bytes so far, with their hash. What it holds at its end is left for the next.
class PartialFile {
 public:
  PartialFile(const RemoteFile& remote, const fs::path& path)
      : remote_(remote),
        own_(fmt::format("{}.{}{}", path.string(), unique_suffix(), kIncomplete)),
        abandoned_(fmt::format("{}.abandoned{}", path.string(), kIncomplete)) {
    clear();
  }
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile() {
    stream_.close();
    std::error_code ignored;
    if (size_ > 0) fs::rename(own_, abandoned_, ignored);
    fs::remove(own_, ignored);
  }

  int64_t size() const { return size_; }

  bool is_web_page() const { return std::ifstream(own_).peek() == '<'; }

  void clear() {
    stream_ = std::ofstream(own_, std::ios::binary);
    hash_ = new_hash(remote_.size.value_or(0));
    size_ = 0;
  }

  /// Copies the longest of the files. Its owner may still be writing, so it cannot be taken over.
  void start_from(const std::vector<fs::path>& files) {
    const auto size_of = [](const fs::path& file) {
      std::error_code gone;
      return static_cast<int64_t>(fs::file_size(file, gone));
    };
    const auto longest = std::ranges::max_element(files, {}, size_of);
    if (longest == files.end() || *longest == own_) return;
    try {
      read_in_chunks(*longest, [&](std::string_view chunk) { append(chunk); });
    } catch (const Error&) {
      clear();
    }
  }

  /// False if the file would grow too long, or cannot be written.
  bool append(std::string_view chunk) {
    if (size_ + std::ssize(chunk) > remote_.size.value_or(kLargestUnsized) || !(stream_ << chunk))
      return false;
    hash_.add(chunk);
    size_ += std::ssize(chunk);
    return true;
  }

  void flush() {
    if (stream_.flush()) return;
    throw std::runtime_error(
        fmt::format("{}: cannot be written\n  fix: make room on that disk", printable(own_.string())));
  }

  /// If the bytes are not the file's, they are dropped.
  bool matches_hash() {
    if (!remote_.size && is_git_hash()) {  // Git hashes the size first.
      hash_ = new_hash(size_);
      read_in_chunks(own_, [&](std::string_view chunk) { hash_.add(chunk); });
    }
    if (hash_.finish() == remote_.hash) return true;
    clear();
    std::error_code ignored;
    fs::remove(abandoned_, ignored);
    return false;
  }

  void commit(const fs::path& path) {
    stream_.close();
    sync_to_disk(own_);
    fs::rename(own_, path);
  }

 private:
  bool is_git_hash() const { return remote_.hash.size() == 40; }
  SecureHash new_hash(int64_t size) const {
    return is_git_hash() ? SecureHash::git_blob(size) : SecureHash::sha256();
  }

  const RemoteFile& remote_;
  fs::path own_, abandoned_;
  std::ofstream stream_;
  SecureHash hash_ = SecureHash::sha256();
  int64_t size_ = 0;
};

/// Redraws a line on a terminal, and adds one to a log now and then.
class DownloadProgress {
 public:
  DownloadProgress(const RemoteFile& file, int64_t first_byte) : total_(file.size), first_byte_(first_byte) {
    print_remark(fmt::format("downloading {}{}", without_secrets(file.url),
                             total_ ? fmt::format(" ({})", in_mebibytes(*total_)) : ""));
  }
  DownloadProgress(const DownloadProgress&) = delete;
  DownloadProgress& operator=(const DownloadProgress&) = delete;
  ~DownloadProgress() { show_status(""); }

  void show(int64_t bytes) {
    const double seconds = watch_.seconds();
    if (seconds < shown_at_ + (on_terminal_ ? 0.2 : std::clamp(shown_at_, 2.0, 60.0))) return;
    shown_at_ = seconds;
    const double rate = static_cast<double>(std::max<int64_t>(bytes - first_byte_, 1)) / seconds;
    std::string line = fmt::format("downloaded {}, {:.2f} MiB/s", in_mebibytes(bytes), rate / (1 << 20));
    if (total_) {
      line += fmt::format(", {}%, {:.0f} s left", 100 * bytes / std::max<int64_t>(*total_, 1),
                          static_cast<double>(*total_ - bytes) / rate);
    }
    on_terminal_ ? show_status(line) : print_remark(line);
  }

 private:
  std::optional<int64_t> total_;
  int64_t first_byte_;
  bool on_terminal_ = shows_status();
  Stopwatch watch_;
  double shown_at_ = 0;
};

/// Fetches the rest of the bytes. Returns why that failed, or nothing.
std::optional<std::string> transfer(const RemoteFile& file, PartialFile& partial) {
  using enum HttpResponse::Outcome;
  DownloadProgress progress(file, partial.size());
  Backoff backoff(file.url);
  for (int64_t furthest = partial.size(); partial.size() != file.size;) {
    HttpResponse response = perform({file.url, file.token, partial.size(), [&](std::string_view chunk) {
                                       progress.show(partial.size());
                                       return partial.append(chunk);
                                     }});
    partial.flush();
    if (response.outcome == stopped) {
      partial.clear();
      return fmt::format("it has more than the expected {} bytes",
                         with_commas(file.size.value_or(kLargestUnsized)));
    }
    if (partial.size() == file.size || (response.outcome == done && !file.size)) break;
    if (response.outcome == cannot_resume && partial.size() > 0) {
      partial.clear();
      continue;
    }
    if (response.outcome == done) {
      response.failure = fmt::format("it has {} bytes, not {}", with_commas(partial.size()),
                                     with_commas(file.size.value_or(0)));
      // Without a stated length, a broken connection looks like the end. But a login page is no part of the
      // file.
      response.is_transient = !response.headers.contains("content-length") && !partial.is_web_page();
      if (!response.is_transient) partial.clear();
    }
    if (response.status == 401 && !file.token.empty()) throw expired_token(file.url);
    if (partial.size() > furthest) backoff.reset();
    furthest = std::max(furthest, partial.size());
    if (!backoff.wait_after(response)) return response.failure;
  }
  partial.flush();
  return std::nullopt;
}

void fetch(const RemoteFile& file, const fs::path& path, const std::string& advice) {
  PartialFile partial(file, path);
  partial.start_from(partial_files(path));
  Backoff backoff(file.url);
  for (bool is_resumed = partial.size() > 0;; is_resumed = false) {
    if (const std::optional<std::string> failure = transfer(file, partial))
      throw download_failure(file.url, *failure, advice);
    if (partial.matches_hash()) return partial.commit(path);
    // The fault may lie in the bytes of an earlier process. And without a length, a broken connection looks
    // like the end.
    HttpResponse mismatch;
    mismatch.failure = "it does not match its checksum";
    mismatch.is_transient = !file.size;
    if (!is_resumed && !backoff.wait_after(mismatch))
      throw download_failure(file.url, mismatch.failure, advice);
  }
}

}  // namespace

Error download_failure(const std::string& url, const std::string& cause, const std::string& advice) {
  return error(without_secrets(url), "the download failed: {}", cause).fix(advice);
}

Error expired_token(const std::string& url) {
  return error(without_secrets(url), "the server answered 401: the token has expired, or is invalid")
      .fix(
          "run `hf auth login` or set a new HF_TOKEN; for a public model, set "
          "HF_HUB_DISABLE_IMPLICIT_TOKEN=1");
}

void download(const RemoteFile& file, const fs::path& path, const std::string& advice) {
  make_writable_folder(path.parent_path());
  const FolderLock lock(path.parent_path(),
                        FolderLock::Busy::wait);  // Where locks work, one fetches for all.
  if (path_exists(path)) return;
  try {
    fetch(file, path, advice);
  } catch (const std::exception&) {
    if (!path_exists(path)) throw;  // Else another host has finished first, and has removed our part.
  }
  std::error_code ignored;
  for (const fs::path& partial : partial_files(path)) fs::remove(partial, ignored);
}

}  // namespace gradus
