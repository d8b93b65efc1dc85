#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "gradus/graph.h"

namespace gradus {

/// Writes a new event file for `tensorboard --logdir`. Copies share the file; use them on one thread at a
/// time.
class EventWriter {
 public:
  /// Makes the folder if it is missing. Event files that are there already stay, and are read first.
  explicit EventWriter(const std::filesystem::path& folder);

  /// A point of a curve, stored as a float. A "/" in a tag starts a section, as in "loss/train".
  void scalar(const std::string& tag, double value, int64_t step);
  /// The distribution of the finite elements. Where there are none, nothing is written.
  void histogram(const std::string& tag, const Tensor& values, int64_t step);
  /// Every node with its shape, grouped by scope. TensorBoard shows a folder's last graph.
  void graph(const Graph& graph);

  /// Puts all events so far into the file, where they outlive a killed process. This also happens when the
  /// last copy is destroyed, and with an event that comes a second or more after the last flush.
  void flush();

 private:
  class File;
  std::shared_ptr<File> file_;
};

}  // namespace gradus
