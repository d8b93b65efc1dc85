#include <memory>

#include "base/digest.h"
#include "base/error.h"
#include "base/text.h"
#include "data/sources/sources.h"
#include "formats/text_file.h"

// A record is its label bytes, then 32 x 32 bytes of red, of green and of blue.
namespace gradus {
namespace {

constexpr int64_t kSide = 32;
constexpr int64_t kArea = kSide * kSide;

struct Variant {
  int64_t label_bytes;  // CIFAR-100 has a coarse label and then the fine one, which is used.
  int64_t classes;
  std::string_view test_file, names_file;
  std::string_view normalize;  // The mean and deviation of the official training set.
};

constexpr Variant kCifar10{1, 10, "test_batch.bin", "batches.meta.txt",
                           R"({"mean": [0.4914, 0.4822, 0.4465], "std": [0.247, 0.2435, 0.2616]})"};
constexpr Variant kCifar100{2, 100, "test.bin", "fine_label_names.txt",
                            R"({"mean": [0.5071, 0.4865, 0.4409], "std": [0.2673, 0.2564, 0.2762]})"};

Split read_split(const Variant& variant, const std::vector<fs::path>& files) {
  const int64_t record = variant.label_bytes + 3 * kArea;
  const auto contents = std::make_shared<std::vector<std::string>>();
  std::vector<const char*> planes;
  Split split{files[0].parent_path().string()};
  for (const fs::path& file : files) {
    const std::string& bytes = contents->emplace_back(read_file(file));
    if (bytes.empty() || std::ssize(bytes) % record != 0) {
      throw error(file.string(), "has {} bytes, which is no whole number of {}-byte records",
                  with_commas(std::ssize(bytes)), record)
          .fix("download or copy it again");
    }
    for (int64_t start = 0; start < std::ssize(bytes); start += record) {
      const int32_t label = static_cast<uint8_t>(bytes[start + variant.label_bytes - 1]);
      if (label >= variant.classes) {
        throw error(file.string(), "example {} has the label {}, but the {} classes are 0 to {}",
                    start / record + 1, label, variant.classes, variant.classes - 1)
            .fix("download or copy it again");
      }
      split.labels.push_back(label);
      planes.push_back(&bytes[start + variant.label_bytes]);
    }
  }
  split.load = [contents, planes](int64_t index, Image& image) {
    image.resize(kSide, kSide, 3);
    const char* bytes = planes[index];
    for (int64_t pixel = 0; pixel < kArea; ++pixel) {
      for (int64_t c = 0; c < 3; ++c) image.pixels[3 * pixel + c] = kFromByte(bytes[c * kArea + pixel]);
    }
  };
  split.digest = [contents, planes](int64_t index) { return content_hash({planes[index], 3 * kArea}); };
  return split;
}

std::vector<std::string> read_classes(const Variant& variant, const fs::path& file) {
  std::vector<std::string> classes;
  if (!path_exists(file)) {
    for (int64_t label = 0; label < variant.classes; ++label) classes.push_back(std::to_string(label));
    return classes;
  }
  const std::string text = read_text_file(file, 1 << 20);
  for (const std::string_view line : split_lines(text)) {
    if (printable(trim(line)) != trim(line))
      throw error(file.string(), "\"{}\" is no plain name", line).fix("write one name a line, in UTF-8");
    if (!trim(line).empty()) classes.emplace_back(trim(line));
  }
  if (std::ssize(classes) != variant.classes) {
    throw error(file.string(), "has {} lines of text, not {} class names", classes.size(), variant.classes)
        .fix("write one name a line, in UTF-8");
  }
  return classes;
}

Dataset read_cifar(const Variant& variant, const fs::path& folder, const std::vector<fs::path>& train_files) {
  const fs::path test_file = folder / variant.test_file;
  return {.image = {kSide, kSide, 3},
          .classes = read_classes(variant, folder / variant.names_file),
          .train = read_split(variant, train_files),
          .validation = path_exists(test_file) ? read_split(variant, {test_file}) : Split{},
          .has_photo_arrays = true,
          .default_transforms =
              fmt::format(R"([{{"pad": 4}}, {{"random_crop": 32}}, {{"flip": 0.5}}, {{"normalize": {}}}])",
                          variant.normalize)};
}

}  // namespace

std::optional<Dataset> read_cifar10_folder(const fs::path& folder) {
  // Up to the last batch that is there: reading reports one that is missing before it.
  std::vector<fs::path> files;
  for (int number = 1; number <= 5; ++number)
    files.push_back(folder / fmt::format("data_batch_{}.bin", number));
  while (!files.empty() && !path_exists(files.back())) files.pop_back();
  if (files.empty()) return std::nullopt;
  Dataset dataset = read_cifar(kCifar10, folder, files);
  if (files.size() < 5)
    dataset.notes.push_back(
        fmt::format("the folder has only {} of CIFAR-10's 5 training files", files.size()));
  return dataset;
}

std::optional<Dataset> read_cifar100_folder(const fs::path& folder) {
  if (!path_exists(folder / "train.bin")) return std::nullopt;
  return read_cifar(kCifar100, folder, {folder / "train.bin"});
}

}  // namespace gradus
