#include "formats/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#include <fstream>
#include <memory>

#include "base/error.h"

namespace gradus {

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
