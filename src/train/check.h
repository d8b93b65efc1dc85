#pragma once

#include "data/dataset.h"
#include "settings/run_config.h"

namespace gradus {

/// What can be told of a run before it starts.
struct Checkup {
  struct Class {
    std::string name;
    int64_t train_examples = 0;
    int64_t val_examples = 0;
  };
  struct BadFile {
    std::string place, fault;
  };
  /// The places of one picture in both splits.
  struct Duplicate {
    std::string train, val;
  };

  std::vector<std::string> summary;  ///< The lines that the run would open with.
  std::vector<std::string>
      notes;  ///< On the data, such as files that are left out. The summary has them too.
  std::vector<Class> classes;
  int64_t train_examples = 0;  ///< Bad files count here, as they do in the classes.
  int64_t val_examples = 0;
  std::vector<BadFile> bad_files;
  std::vector<Duplicate> duplicates;
  int64_t parameters = 0;
  int64_t peak_memory_bytes = 0;
  double computing_seconds = 0;  ///< Of the whole run, estimated.
  double loading_seconds = 0;
  std::string sheet;  ///< A PNG file, unless no training example can be read.
};

/// What `check --json` prints.
Json checkup_as_json(const Checkup& result);

/// Reads every file, plans the run, and times a few steps. It writes nothing.
Checkup check(Settings settings, const std::vector<std::string>& notes, const Dataset* arrays = nullptr);

}  // namespace gradus
