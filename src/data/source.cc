#include "data/source.h"

#include <algorithm>

#include "base/environment.h"
#include "base/error.h"
#include "base/host.h"
#include "base/table.h"
#include "base/text.h"
#include "data/layout/layout.h"
#include "data/layout/table.h"
#include "data/sources/downloads.h"
#include "data/sources/sources.h"
#include "data/sources/tfds_names.h"
#include "data/sources/unpacked.h"
#include "formats/images/formats.h"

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

bool is_for_python(std::string_view name) {
  const std::string lower = lower_case(name);
  return lower.ends_with(".parquet") || lower.ends_with(".arrow");
}

Error for_python(const std::string& place, std::string_view verb) {
  return error(place, "{} Parquet or Arrow, which the command does not read", verb)
      .fix(
          "train from Python, as in gradus.train(pandas.read_parquet(FILE)) or "
          "gradus.train(datasets.load_dataset(NAME))");
}

/// Names what the folder holds in place of pictures.
Error without_pictures(const fs::path& folder, const SourceOptions& options) {
  std::optional<Error> found;
  read_tree(folder, options.ignored).walk([&](const Folder& inner) {
    for (size_t i = 0; i < inner.others.size() && !found; ++i) {
      const std::string file = inner.path + inner.others[i];
      if (is_for_python(file)) found = for_python(folder.string(), "holds");
      if (is_archive_name(file))
        found = error(folder.string(), "holds no pictures, but archives such as {}", file)
                    .fix("give one of those as the data, or unpack them");
      if (const std::string_view format = unread_format_named(file); !format.empty())
        found = error(folder.string(), "holds files such as {}, and gradus does not read {}", file, format)
                    .fix("convert them to PNG");
    }
  });
  return found.value_or(
      error(folder.string(), "is not a folder of data that gradus reads")
          .fix("give a folder with a folder of pictures for each class; or one of TFRecord files with their "
               "dataset_info, of IDX files, or of CIFAR's binary version"));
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
  if (std::optional<Dataset> files = read_picture_folder(folder, options))
    return sliced(named(files), options, SliceOrder::shuffled);
  throw without_pictures(folder, options);
}

Dataset expect_archive(const fs::path& file, const SourceOptions& options) {
  Dataset dataset = expect_folder(unpacked(file), options);
  dataset.name = file.filename().string();
  return dataset;
}

Dataset expect_table(const fs::path& file, const SourceOptions& options) {
  if (is_for_python(file.string())) throw for_python(file.string(), "is");
  if (!is_table_name(file.string())) {
    throw error(file.string(),
                "is neither a folder, a zip or tar file, nor a table in CSV, TSV, text or JSON Lines")
        .fix("give the data's folder: unpack another kind of archive, and save a spreadsheet as CSV");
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
  if (path_exists(source))
    return (is_archive_name(source) ? expect_archive : expect_table)(lasting(source), options);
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
