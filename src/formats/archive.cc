#include "formats/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#include <algorithm>
#include <clocale>
#include <fstream>
#include <memory>

#include "base/error.h"
#include "base/signals.h"
#include "base/text.h"

namespace gradus {
namespace {

/// libarchive gives names in the encoding of the thread's locale, and none at all if that lacks a letter.
class Utf8Locale {
 public:
  Utf8Locale() = default;
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() {
    uselocale(before_);
    if (own_ != nullptr) freelocale(own_);
  }

 private:
  locale_t own_ = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t before_ = uselocale(own_);
};

class Unpacker {
 public:
  Unpacker(const fs::path& file, const fs::path& folder)
      : file_(file),
        folder_(folder),
        limit_((int64_t{256} << 20) + 100 * static_cast<int64_t>(fs::file_size(file))) {
    for (const auto support :
         {archive_read_support_filter_gzip, archive_read_support_filter_bzip2, archive_read_support_filter_xz,
          archive_read_support_filter_zstd, archive_read_support_format_tar, archive_read_support_format_zip})
      support(reader_.get());
    expect(archive_read_open_filename(reader_.get(), file.c_str(), 1 << 16) == ARCHIVE_OK);
  }

  void unpack_all() {
    make_writable_folder(folder_);
    archive_entry* entry = nullptr;
    for (int status = 0; (status = archive_read_next_header(reader_.get(), &entry)) != ARCHIVE_EOF;) {
      if (stop_requested()) throw Stopped();
      expect(status >= ARCHIVE_WARN && archive_entry_pathname(entry) != nullptr);
      const fs::path path = inside(archive_entry_pathname(entry));
      const char* same_as = archive_entry_hardlink(entry);
      const bool is_file = archive_entry_filetype(entry) == AE_IFREG || same_as != nullptr;
      const int64_t size = std::clamp<int64_t>(archive_entry_size(entry), 0, limit_ + 1);
      count(std::max(kLeastBytes, size));
      if (!is_file && archive_entry_filetype(entry) != AE_IFDIR) continue;
      make_folders(is_file ? path.parent_path() : path);
      if (!is_file) continue;
      std::error_code failure;
      fs::remove(path, failure);  // It may be a link to an earlier file.
      if (same_as != nullptr) fs::create_hard_link(inside(same_as), path, failure);
      if (failure || (same_as == nullptr && !write(path, size)))
        throw unwritable(path, failure ? failure.value() : errno);
    }
  }

 private:
  static constexpr int64_t kLeastBytes = 4096;

  void expect(bool succeeded) const {
    if (succeeded) return;
    const char* cause = archive_error_string(reader_.get());
    throw error(file_.string(), "cannot be unpacked: {}", cause == nullptr ? "it is cut short" : cause)
        .fix("download it again; or unpack it yourself, and give the folder");
  }

  Error unwritable(const fs::path& path, int number) const {
    return error(file_.string(), "cannot be unpacked to {:.300}: {}", path.string(),
                 std::generic_category().message(number))
        .fix("make room there, or set XDG_CACHE_HOME to another folder");
  }

  /// No symbolic link is ever made, so a path without ".." stays inside.
  fs::path inside(const fs::path& name) const {
    if (name.is_absolute() || std::ranges::count(name, "..") > 0) {
      throw error(file_.string(), "has the path \"{:.200}\", which leads outside its folder", name.string())
          .fix("pack the data again, from inside its folder");
    }
    return folder_ / name;
  }

  void count(int64_t bytes) {
    written_ += bytes;
    if (written_ <= limit_) return;
    throw error(file_.string(), "unpacks to over {}, which is the limit for an archive of its size",
                in_mebibytes(limit_))
        .fix("if you trust it, unpack it yourself, and give the folder");
  }

  void make_folders(const fs::path& path) {
    if (is_folder(path)) return;
    count(kLeastBytes *
          (std::distance(path.begin(), path.end()) - std::distance(folder_.begin(), folder_.end())));
    std::error_code failure;
    fs::create_directories(path, failure);
    if (failure) throw unwritable(path, failure.value());
  }

  /// The stated size has been counted, but need not be true.
  bool write(const fs::path& path, int64_t stated) {
    std::ofstream content(path, std::ios::binary);
    for (int64_t size = 0;
         content && (size = archive_read_data(reader_.get(), chunk_.data(), chunk_.size())) != 0;) {
      expect(size > 0);
      count(std::max<int64_t>(0, size - stated));
      stated = std::max<int64_t>(0, stated - size);
      content.write(chunk_.data(), size);
    }
    return content.flush().good();
  }

  Utf8Locale locale_;
  const fs::path& file_;
  const fs::path& folder_;
  int64_t limit_, written_ = 0;
  std::unique_ptr<archive, int (*)(archive*)> reader_{archive_read_new(), archive_read_free};
  std::vector<char> chunk_ = std::vector<char>(1 << 16);
};

}  // namespace

void unpack(const fs::path& file, const fs::path& folder) { Unpacker(file, folder).unpack_all(); }

void unpack_flat(const fs::path& file, const fs::path& folder) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_format_tar(reader.get());
  const auto expect = [&](bool succeeded) {
    const char* cause = archive_error_string(reader.get());
    if (!succeeded)
      throw error("the downloaded archive", "cannot be unpacked: {}",
                  cause == nullptr ? "it is cut short" : cause);
  };
  expect(archive_read_open_filename(reader.get(), file.c_str(), 1 << 16) == ARCHIVE_OK);

  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    expect(status == ARCHIVE_OK);
    if (archive_entry_filetype(entry) != AE_IFREG) continue;
    std::string content(archive_entry_size(entry), '\0');
    expect(archive_read_data(reader.get(), content.data(), content.size()) == std::ssize(content));
    write_file(folder / fs::path(archive_entry_pathname(entry)).filename(), content);
  }
}

void pack_files(const fs::path& folder, const std::vector<fs::path>& files, const fs::path& output) {
  const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(), archive_write_free);
  archive_write_add_filter_gzip(writer.get());
  archive_write_set_filter_option(writer.get(), "gzip", "compression-level", "1");  // Weights hardly shrink.
  archive_write_set_format_pax_restricted(writer.get());
  const auto expect = [&](bool succeeded) {
    const char* cause = archive_error_string(writer.get());
    if (!succeeded)
      throw error(folder.string(), "cannot be packed: {}",
                  cause == nullptr ? "a file cannot be read" : cause);
  };
  expect(archive_write_open_filename(writer.get(), output.c_str()) == ARCHIVE_OK);

  std::vector<char> chunk(1 << 16);
  for (const fs::path& file : files) {
    struct stat facts{};
    expect(stat(file.c_str(), &facts) == 0);
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), (folder.filename() / file.lexically_relative(folder)).c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), facts.st_size);
    archive_entry_set_mtime(entry.get(), facts.st_mtime, 0);
    expect(archive_write_header(writer.get(), entry.get()) >= ARCHIVE_WARN);
    std::ifstream content(file, std::ios::binary);
    while (content.read(chunk.data(), std::ssize(chunk)).gcount() > 0)
      expect(archive_write_data(writer.get(), chunk.data(), content.gcount()) == content.gcount());
    expect(content.eof());
  }
  expect(archive_write_close(writer.get()) == ARCHIVE_OK);
}

}  // namespace gradus
