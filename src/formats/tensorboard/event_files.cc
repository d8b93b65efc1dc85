#include "formats/tensorboard/event_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <system_error>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "formats/tensorboard/event.pb.h"
#include "formats/tfrecord.h"

namespace gradus {
namespace {

constexpr std::string_view kPrefix = "events.out.tfevents.";
constexpr int kTimeDigits = 10;

std::vector<fs::path> event_files(const fs::path& folder) {
  std::vector<fs::path> files = files_in(folder);
  std::erase_if(files, [](const fs::path& file) {
    return !file.filename().string().starts_with(kPrefix) || !fs::is_regular_file(file);
  });
  return files;
}

bool is_later(const proto::Event& event, int64_t step, std::string_view suffix) {
  if (event.step() != step) return event.step() > step;
  return !suffix.empty() && std::ranges::any_of(event.summary().entry(), [&](const auto& entry) {
    return entry.tag().ends_with(suffix);
  });
}

int64_t bytes_up_to(int64_t step, std::string_view suffix, RecordReader& reader) {
  int64_t kept = 0;
  proto::Event event;
  while (const std::optional<std::string> record = reader.next()) {
    if (!event.ParseFromString(*record) || is_later(event, step, suffix)) break;
    kept = reader.position();
  }
  return kept;
}

/// Synced, or a power cut could bring the events back after a later checkpoint.
void cut(const fs::path& path, int64_t size) {
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  const int failure = file >= 0 && ftruncate(file, size) == 0 && fsync(file) == 0 ? 0 : errno;
  if (file >= 0) close(file);
  if (failure != 0)
    throw std::system_error(failure, std::generic_category(),
                            printable(path.string()) + ": cannot be written");
}

}  // namespace

fs::path next_event_file(const fs::path& folder) {
  int64_t seconds = std::time(nullptr);
  for (const fs::path& file : event_files(folder)) {
    const std::string time = file.filename().string().substr(kPrefix.size(), kTimeDigits);
    seconds = std::max(seconds, parse_integer(time).value_or(0) + 1);
  }
  return folder / fmt::format("{}{:0{}}.{}", kPrefix, seconds, kTimeDigits, getpid());
}

void remove_events_after(const fs::path& folder, int64_t step, std::string_view suffix) {
  for (const fs::path& file : event_files(folder)) {
    RecordReader reader(file);
    const int64_t kept = bytes_up_to(step, suffix, reader);
    if (kept < reader.size()) cut(file, kept);
    if (kept == 0) fs::remove(file);
  }
}

}  // namespace gradus
