#pragma once

#include <optional>

#include "base/files.h"
#include "data/splits.h"

namespace gradus {

struct SourceOptions {
  bool is_multi_label() const { return task == "multi_label"; }

  /// From data.classes. Where the source names its classes by folder or label, the labels follow this order.
  std::vector<std::string> classes;
  /// Where the paths in a table start. By default at the table's own folder.
  std::optional<fs::path> root;
  SplitChoices splits;
  /// Where TensorFlow Datasets has prepared data sets, if not where it usually does.
  std::optional<fs::path> prepared;
  /// What kArraysSource stands for.
  const Dataset* arrays = nullptr;
  /// Whether a class that `classes` lacks comes after those, and is not refused.
  bool allows_other_classes = false;
  /// Whether a table's row whose file has gone is passed over, and not refused.
  bool skips_missing = false;
  std::string encoding = "UTF-8";  ///< Of a table, and of the names of class folders that are not UTF-8.
  // The settings of these names.
  std::optional<std::string> task;
  std::string labels = "auto";
  std::vector<std::string> ignored, label_columns;
  std::optional<std::string> file_column, split_column, group_column;
};

inline constexpr std::string_view kArraysSource = "<arrays>";

/// Reads a folder or an archive, whose layout is detected, a table of files and labels, or else a named data
/// set. Downloads are kept under `downloads`.
Dataset open_source(const std::string& source, const fs::path& downloads, const SourceOptions& options = {});

/// Where downloads are kept unless the user says otherwise.
fs::path default_download_folder();

}  // namespace gradus
