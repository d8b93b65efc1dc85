#include "data/sources/tfds_names.h"

#include <array>

#include "base/environment.h"
#include "base/table.h"

namespace gradus {
namespace {

struct TfdsName {
  std::string_view name;
  std::string_view config;  // The one that the bare name stands for, where it has several.
};

constexpr auto kTfdsNames = std::to_array<TfdsName>({
    {"caltech101"},
    {"caltech_birds2010"},
    {"caltech_birds2011"},
    {"cars196"},
    {"cats_vs_dogs"},
    {"cifar10"},
    {"cifar100"},
    {"cifar10_1", "v4"},
    {"cifar10_corrupted", "brightness_1"},
    {"fashion_mnist"},
    {"food101"},
    {"i_naturalist2017"},
    {"imagenette", "full-size-v2"},
    {"mnist"},
    {"mnist_corrupted", "identity"},
    {"omniglot"},
    {"oxford_flowers102"},
    {"oxford_iiit_pet"},
});

}  // namespace

bool is_tfds_name(std::string_view name) {
  const size_t slash = name.find('/');
  const TfdsName* known = find_named(kTfdsNames, name.substr(0, slash));
  return known != nullptr && (slash == std::string_view::npos || !known->config.empty());
}

fs::path default_tfds_folder() {
  return expand_home(environment_variable("TFDS_DATA_DIR").value_or("~/tensorflow_datasets"));
}

fs::path tfds_folder_of(const std::string& name, const fs::path& root) {
  const TfdsName* known = find_named(kTfdsNames, name);
  return known == nullptr || known->config.empty() ? root / name : root / name / known->config;
}

Error not_prepared(const std::string& name, const fs::path& root) {
  return error(name, "is read from {}, and TensorFlow Datasets has not prepared it there",
               tfds_folder_of(name, root).string())
      .fix(fmt::format(
          "pip install tensorflow tensorflow-datasets, and run `tfds build {} --file_format=tfrecord "
          "--data_dir=FOLDER` with the folder {}; or set data.download_dir to one where it is prepared",
          name, root.string()));
}

}  // namespace gradus
