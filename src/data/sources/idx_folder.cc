#include <algorithm>
#include <map>
#include <memory>

#include "base/digest.h"
#include "base/error.h"
#include "base/text.h"
#include "data/sources/sources.h"
#include "formats/idx.h"

namespace gradus {
namespace {

/// The file such as train-images-idx3-ubyte, train-images.idx3-ubyte or
/// emnist-digits-train-images-idx3-ubyte.gz. Of a gzipped and a plain copy it takes the plain one.
std::optional<fs::path> find_file(const fs::path& folder, const std::vector<std::string>& splits,
                                  const std::string& kind) {
  std::map<std::string, fs::path> by_stem;
  std::error_code not_a_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, not_a_folder)) {
    std::string name = lower_case(entry.path().filename().string());
    if (name.starts_with('.') || entry.is_directory(not_a_folder)) continue;
    const bool gzipped = name.ends_with(".gz");
    name.resize(name.size() - (gzipped ? 3 : 0));
    std::ranges::replace_if(name, [](char letter) { return letter == '.' || letter == '_'; }, '-');
    const auto matches = [&](const std::string& split) {
      return name.find(fmt::format("{}-{}-idx", split, kind)) != std::string::npos;
    };
    if (!name.ends_with("ubyte") || std::ranges::none_of(splits, matches)) continue;
    if (!gzipped || !by_stem.contains(name)) by_stem[name] = entry.path();
  }
  if (by_stem.size() > 1) {
    throw error(folder.string(), "holds both {} and {}", by_stem.begin()->second.filename().string(),
                by_stem.rbegin()->second.filename().string())
        .fix("keep one data set in a folder");
  }
  return by_stem.empty() ? std::nullopt : std::optional(by_stem.begin()->second);
}

/// An empty split if neither file is there. Sets `image`, or checks against it if it is set.
Split read_split(const fs::path& folder, const std::vector<std::string>& names, Shape& image) {
  const std::optional<fs::path> image_file = find_file(folder, names, "images");
  const std::optional<fs::path> label_file = find_file(folder, names, "labels");
  if (!image_file && !label_file) return {};
  if (!image_file || !label_file) {
    throw error(folder.string(), "holds {} but not its {}",
                image_file.value_or(label_file.value_or("")).filename().string(),
                image_file ? "labels" : "images")
        .fix(fmt::format("add {}-{}-ubyte", names[0], image_file ? "labels-idx1" : "images-idx3"));
  }

  const auto images = std::make_shared<const ByteArray>(read_idx(*image_file));
  const ByteArray labels = read_idx(*label_file);
  Shape shape(images->shape.begin() + 1, images->shape.end());
  if (shape.size() == 2) shape.push_back(1);
  const auto mismatch = [](const fs::path& file, const ByteArray& found, const std::string& expected) {
    return error(file.string(), "has the shape {}, but {}", to_string(found.shape), expected)
        .fix("use the files of one data set, each under its own name");
  };
  if (shape.size() != 3)
    throw mismatch(*image_file, *images,
                   "images are [count, height, width] or [count, height, width, channels]");
  if (!image.empty() && shape != image)
    throw mismatch(*image_file, *images, "the training images are " + to_string(image));
  if (labels.shape != Shape{images->shape[0]}) {
    throw mismatch(*label_file, labels,
                   fmt::format("{} holds {} images", image_file->filename().string(), images->shape[0]));
  }
  image = shape;

  const auto load = [images, shape](int64_t index, Image& to) {
    to.resize(shape[0], shape[1], shape[2]);
    const auto bytes = std::span(images->values).subspan(index * to.pixels.size(), to.pixels.size());
    std::ranges::transform(bytes, to.pixels.begin(), kFromByte);
  };
  const auto digest = [images, size = element_count(shape)](int64_t index) {
    return content_hash(bytes_of(images->values).substr(index * size, size));
  };
  return {.origin = label_file->string(),
          .labels = {labels.values.begin(), labels.values.end()},
          .load = load,
          .digest = digest};
}

}  // namespace

std::optional<Dataset> read_idx_folder(const fs::path& folder) {
  Dataset dataset;
  dataset.train = read_split(folder, {"train"}, dataset.image);
  dataset.validation = read_split(folder, {"t10k", "test"}, dataset.image);
  if (dataset.train.size() > 0) return dataset;
  if (dataset.validation.size() == 0) return std::nullopt;
  throw error(folder.string(), "holds test files only")
      .fix("add train-images-idx3-ubyte and train-labels-idx1-ubyte");
}

}  // namespace gradus
