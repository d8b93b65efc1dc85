#include "train/report/sample_sheet.h"

#include <algorithm>

#include "data/labels.h"
#include "formats/images/png_writer.h"
#include "train/inference/preprocessing.h"
#include "train/report/thumbnail.h"

namespace gradus {
namespace {

constexpr int64_t kColumns = 8;
constexpr int64_t kMaxClassesShown = 12;
constexpr int64_t kGap = 4;

/// Column by column, so that mixing, which pairs neighbours in an update, pairs different classes. A class
/// with few examples shows them again.
std::vector<int64_t> choose_examples(const Split& split, const Survey::Faults& bad_files) {
  const std::vector<int32_t> strata = strata_of(split);
  std::map<int32_t, std::vector<int64_t>> by_label;
  for (int64_t i = 0; i < split.size(); ++i) {
    if (!bad_files.contains(i)) by_label[strata[i]].push_back(i);
    if (std::ssize(by_label) > kMaxClassesShown) by_label.erase(std::prev(by_label.end()));
  }
  std::vector<int64_t> chosen;
  for (int64_t column = 0; column < kColumns; ++column) {
    for (const auto& [label, members] : by_label)
      chosen.push_back(members[column * members.size() / kColumns]);
  }
  return chosen;
}

std::string laid_out(const std::vector<Thumbnail>& samples, int64_t rows) {
  const Thumbnail& first = samples.front();
  const int64_t zoom = Thumbnail::kLongestSide / std::max(first.height, first.width);
  const int64_t down = zoom * first.height + kGap;
  const int64_t across = zoom * first.width + kGap;
  const int64_t height = rows * down + kGap;
  const int64_t width = kColumns * across + kGap;
  std::vector<uint8_t> sheet(height * width * 3, 255);
  for (int64_t i = 0; i < std::ssize(samples); ++i) {
    const int64_t corner = (kGap + i % rows * down) * width + kGap + i / rows * across;
    for (int64_t y = 0; y < down - kGap; ++y) {
      for (int64_t x = 0; x < across - kGap; ++x)
        std::copy_n(&samples[i].pixels[3 * (y / zoom * first.width + x / zoom)], 3,
                    &sheet[3 * (corner + y * width + x)]);
    }
  }
  return encode_png(sheet, height, width, 3);
}

}  // namespace

std::string sample_sheet(const RunConfig& config, const Dataset& data, const Loader& training,
                         ThreadPool& pool, const Survey::Faults& bad_files) {
  const Split chosen = subset(data.train, choose_examples(data.train, bad_files));
  if (chosen.size() == 0) return "";
  const int64_t rows = chosen.size() / kColumns;
  const Loader::Options& usual = training.options();
  Loader::Options options{.transforms = usual.transforms, .seed = usual.seed, .mixing = usual.mixing};
  options.mixing.update_size = rows;
  Loader loader(chosen, data.image, std::move(options), pool);

  RunConfig as_in_training = config;
  if (!config.is_probe()) as_in_training.data.val_transforms = as_in_training.data.train_transforms;
  const Preprocessing preprocessing(as_in_training, loader.image()[2]);
  std::vector<Thumbnail> samples;
  for (int64_t first = 0; first < chosen.size(); first += rows) {
    const Batch& batch = loader.load(0, first, rows);
    for (int64_t slot = 0; slot < rows; ++slot)
      samples.emplace_back(batch.images, slot, preprocessing.normalization);
  }
  return laid_out(samples, rows);
}

}  // namespace gradus
