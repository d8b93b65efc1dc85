#include "data/source.h"

#include <algorithm>

#include "base/environment.h"
#include "base/error.h"
#include "base/host.h"
#include "base/table.h"
#include "base/text.h"
#include "data/sources/downloads.h"
#include "data/sources/sources.h"
#include "data/sources/tfds_names.h"

namespace gradus {
namespace {

constexpr std::array kLayouts{read_idx_folder, read_cifar10_folder, read_cifar100_folder};

std::optional<Dataset> read_layout(const fs::path& folder) {
  for (const auto read : kLayouts) {
    if (std::optional<Dataset> dataset = read(folder)) return dataset;
  }
  return std::nullopt;
}

/// The folder itself, or where the official archives and torchvision put the files inside it.
std::optional<Dataset> read_arrays(const fs::path& folder) {
  for (const char* inner : {"", "raw", "MNIST/raw", "cifar-10-batches-bin", "cifar-100-binary"}) {
    if (std::optional<Dataset> dataset = read_layout(folder / inner)) return dataset;
  }
  return std::nullopt;
}

std::optional<Dataset> read_record_folder(const fs::path& folder, const SourceOptions& options) {
  std::optional<Dataset> dataset = read_upstride_folder(folder, options);
  if (!dataset) dataset = read_tfds_folder(folder, options);
  return dataset;
}

Dataset sliced(Dataset dataset, const SourceOptions& options, SliceOrder order = SliceOrder::as_stored) {
  slice_splits(dataset, options.splits, order);
  return dataset;
}

/// For a source that is read whole.
Dataset picked(Dataset dataset, const std::string& validation_name, const SourceOptions& options) {
  pick_splits(dataset, dataset.name, options.splits, validation_name);
  return sliced(std::move(dataset), options);
}

Dataset expect_folder(const fs::path& folder, const SourceOptions& options) {
  const auto named = [&](std::optional<Dataset>& dataset) {
    if (dataset->name.empty())
      dataset->name = fs::absolute(folder / "").lexically_normal().parent_path().filename().string();
    return std::move(*dataset);
  };
  if (std::optional<Dataset> arrays = read_arrays(folder)) return picked(named(arrays), "test", options);
  if (std::optional<Dataset> records = read_record_folder(folder, options))
    return sliced(named(records), options);
  if (std::optional<Dataset> files = read_class_folders(folder, options))
    return sliced(named(files), options, SliceOrder::shuffled);
  throw error(folder.string(), "is not a folder of data that gradus reads")
      .fix(
          "give a folder with a folder of pictures for each class; or one of TFRecord files with their "
          "dataset_info, of IDX files, or of CIFAR's binary version");
}

Dataset expect_table(const fs::path& file, const SourceOptions& options) {
  const std::string ending = lower_case(file.extension().string());
  if (ending != ".csv" && ending != ".tsv" && ending != ".txt") {
    throw error(file.string(), "is neither a folder nor a .csv, .tsv or .txt table")
        .fix("give the data's folder: unpack an archive, and save a spreadsheet as CSV");
  }
  Dataset dataset = read_label_table(file, options);
  dataset.name = file.stem().string();
  return sliced(std::move(dataset), options, SliceOrder::shuffled);
}

Dataset open_download(const Download& download, const fs::path& downloads) {
  const auto fits = [&](const std::optional<Dataset>& found) {
    return found && found->image == download.image &&
           (found->classes.empty() || std::ssize(found->classes) == download.class_count);
  };
  // Users also point `downloads` at a copy that they have.
  std::optional<Dataset> dataset;
  for (const fs::path& folder : {downloads / download.name, downloads / download.other_folder / "raw",
                                 downloads / download.other_folder, downloads}) {
    if (!fits(dataset)) dataset = read_layout(folder);
  }
  if (!fits(dataset)) dataset = read_layout(ensure_downloaded(download, downloads));
  if (!dataset || !fits(dataset)) {
    throw error((downloads / download.name).string(), "holds something other than {}", download.name)
        .fix("remove the folder, and it is downloaded again");
  }
  dataset->name = download.name;
  if (!download.classes.empty()) dataset->classes = download.classes;
  return std::move(*dataset);
}

}  // namespace

Dataset open_source(const std::string& source, const fs::path& downloads, const SourceOptions& options) {
  if (source == kArraysSource) {
    if (options.arrays != nullptr) return picked(*options.arrays, "validation", options);
    throw error("data.source", "the run was given arrays in Python, which it does not keep")
        .fix("name a folder, a table or a data set");
  }
  if (is_folder(source)) return expect_folder(lasting(source), options);
  if (path_exists(source)) return expect_table(lasting(source), options);
  if (source == "shapes") return picked(draw_shapes(), "validation", options);
  const Download* download = find_named(named_downloads(), source);
  const fs::path root = lasting(options.prepared.value_or(default_tfds_folder()));
  // One that gradus can download does not change with what happens to lie in the home folder.
  if (download == nullptr || options.prepared) {
    if (std::optional<Dataset> records = read_record_folder(tfds_folder_of(source, root), options)) {
      if (records->name.empty()) records->name = source;
      return sliced(std::move(*records), options);
    }
  }
  if (download != nullptr) return picked(open_download(*download, downloads), "test", options);
  if (is_tfds_name(source)) throw not_prepared(source, root);
  throw error(source, "is neither a folder nor the name of a data set")
      .fix("check the path, or use one of shapes, " + join(names_of(named_downloads())));
}

fs::path default_download_folder() { return cache_home() / "gradus"; }

}  // namespace gradus
