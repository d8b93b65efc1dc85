#pragma once

#include <unistd.h>

#include <fstream>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "data/dataset.h"

// What the fuzzer's targets share.
namespace gradus {

using Seeds = std::vector<std::string>;

inline void expect(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(rule);
}

/// A file in a folder of this process's own, which goes when the process ends.
inline const fs::path& scratch_file() {
  static const struct Scratch {
    Scratch() { fs::create_directory(file.parent_path()); }
    ~Scratch() { fs::remove_all(file.parent_path()); }
    fs::path file = fs::temp_directory_path() / fmt::format("gradus-fuzz-{}/events.out.tfevents.0", getpid());
  } kScratch;
  return kScratch.file;
}

inline fs::path as_file(std::string_view content, const fs::path& name = scratch_file().filename()) {
  fs::path file = scratch_file().parent_path() / name;
  expect((std::ofstream(file, std::ios::binary) << content).flush().good(), "the input can be stored");
  return file;
}

/// What comes before the next "|", which is taken off too; or all that is left.
inline std::string_view take_part(std::string_view& input) {
  const std::string_view part = input.substr(0, input.find('|'));
  input.remove_prefix(std::min(input.size(), part.size() + 1));
  return part;
}

inline void expect_sound_data(const std::optional<Dataset>& dataset) {
  if (!dataset) return;
  expect(dataset->train.size() > 0, "there is something to train on");
  for (const std::string& name : dataset->classes) expect(printable(name) == name, "a class's name is text");
  for (const Split* split : {&dataset->train, &dataset->validation}) {
    for (int64_t i = 0; i < split->size(); ++i) {
      for (const int32_t label : split->labels_of(i))
        expect(label >= 0 && (dataset->classes.empty() || label < std::ssize(dataset->classes)),
               "a label is a class");
    }
  }
}

struct Target {
  std::string_view name;
  void (*read)(std::string_view input);
  Seeds (*seeds)();
};

std::vector<Target> layout_targets();
std::vector<Target> picture_targets();
std::vector<Target> request_targets();

}  // namespace gradus
