#include "formats/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include <memory>

#include "base/error.h"

namespace gradus {

void unpack_flat(std::string_view archive_bytes, const fs::path& folder) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_format_tar(reader.get());
  const auto expect = [&](bool succeeded) {
    const char* cause = archive_error_string(reader.get());
    if (!succeeded)
      throw error("the downloaded archive", "cannot be unpacked: {}",
                  cause == nullptr ? "it is cut short" : cause);
  };
  expect(archive_read_open_memory(reader.get(), archive_bytes.data(), archive_bytes.size()) == ARCHIVE_OK);

  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    expect(status == ARCHIVE_OK);
    if (archive_entry_filetype(entry) != AE_IFREG) continue;
    std::string content(archive_entry_size(entry), '\0');
    expect(archive_read_data(reader.get(), content.data(), content.size()) == std::ssize(content));
    write_file(folder / fs::path(archive_entry_pathname(entry)).filename(), content);
  }
}

}  // namespace gradus
