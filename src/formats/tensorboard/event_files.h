#pragma once

#include "base/files.h"

// The event files of one folder.
namespace gradus {

/// A path for a new event file. It sorts after the others, as TensorBoard reads them by name.
fs::path next_event_file(const fs::path& folder);

/// Takes a folder back to when `step` had been logged, before a resumed run opens its EventWriter there.
/// Each file is cut before its first event that is of a later step, torn or damaged. A cut is atomic and
/// needs no free space. Graphs count as step 0, so -1 removes the files. A missing folder is left missing.
/// With a suffix, the events of that very step whose tags end in it count as later.
void remove_events_after(const fs::path& folder, int64_t step, std::string_view suffix = "");

}  // namespace gradus
