#include "train/inference/prediction.h"

#include <algorithm>

#include "base/messages.h"
#include "base/text.h"
#include "data/layout/folder_tree.h"
#include "data/loader.h"
#include "data/sources/picture_files.h"
#include "formats/images/formats.h"
#include "train/inference/preprocessing.h"
#include "train/resolve/resolve.h"
#include "train/step/task.h"
#include "train/storage/weights.h"

namespace gradus {
namespace {

/// Litter is passed over, and links to folders are not followed.
std::vector<std::string> pictures_under(const fs::path& folder) {
  std::vector<std::string> found;
  std::vector<std::string> left_out;
  std::error_code failure;
  for (fs::recursive_directory_iterator entry(folder, failure); !failure && entry != end(entry);
       entry.increment(failure)) {
    const std::string name = entry->path().filename().string();
    if (is_os_metadata(name)) {
      entry.disable_recursion_pending();
    } else if (!is_folder(entry->path())) {
      (is_picture_name(name) ? found : left_out).push_back(entry->path().string());
    } else if (std::error_code ignored; entry->is_symlink(ignored)) {
      left_out.push_back(entry->path().string());
    }
  }
  if (failure)
    throw error(folder.string(), "cannot be read: {}", failure.message()).fix("check the permissions in it");
  if (found.empty())
    throw error(folder.string(), "holds no pictures").fix("give files in one of " + picture_format_names());
  std::ranges::sort(left_out);
  if (!left_out.empty())
    print_warning("left out, as links to folders or for not being named as pictures: " + some_of(left_out));
  std::ranges::sort(found);
  return found;
}

Split split_of(const std::vector<std::string>& pictures) {
  PictureFiles files("");
  for (const std::string& path : pictures) files.add(path, 0, size_of_file(path));
  return std::move(files).into_split("command line");
}

}  // namespace

std::vector<std::string> pictures_in(const std::vector<std::string>& paths) {
  std::vector<std::string> pictures;
  for (const std::string& path : paths) {
    if (!path_exists(path))
      throw error(path, "does not exist").fix("give a picture, or a folder of pictures");
    std::ranges::move(is_folder(path) ? pictures_under(path) : std::vector{path},
                      std::back_inserter(pictures));
  }
  return pictures;
}

Predictor::Predictor(SavedModel model, Settings settings)
    : saved_(std::move(model)),
      config_(resolve_inference(saved_.file, std::move(settings))),
      classes_(classes_of(saved_.file, config_)),
      thresholds_(saved_.file.thresholds(config_)),
      model_(config_) {}

void Predictor::predict(const std::vector<std::string>& pictures, const Take& take) {
  if (channels() != 1 && channels() != 3) {
    throw error(saved_.file.path().string(), "takes images of {} channels, and pictures are grey or RGB",
                channels())
        .fix("score such data with `gradus eval`");
  }
  Split split = split_of(pictures);
  split.is_grey = channels() == 1;
  if (!pixel_range().empty()) split.pixel_range = {pixel_range()[0], pixel_range()[1]};
  split.budget = budget_;
  predict(split, {0, 0, channels()}, take);
}

void Predictor::predict(const ImageArray& images, const Take& take) {
  const Split split = split_of("images", {images, std::vector<int32_t>(images.shape[0])});
  if (images.shape[3] != channels()) {
    throw error("images", "are {}, but the model takes {}", to_string(images.shape),
                counted(channels(), "channel"))
        .fix("give [count, height, width, channels]");
  }
  predict(split, images.image(), take);
}

void Predictor::predict(const Split& split, const Shape& source_image, const Take& take) {
  std::map<int64_t, std::string> faults;
  Loader loader(split, source_image,
                {.transforms = parse_transforms(transforms_for_pictures(config_), "data.val_transforms"),
                 .on_bad_file = [&](int64_t index, const Error& fault) { faults[index] = fault.what(); }},
                model_.pool());
  model_.load(saved_, loader);
  const auto logits_of_batch = [&](const Batch& batch) {
    const Tensor logits = model_.session().eval(model_.logits, {{model_.images, batch.images}});
    if (is_finite(logits)) return logits;
    throw error(saved_.file.path().string(), "gives logits that are not finite")
        .fix("use earlier weights, or the transforms that these were trained with");
  };
  for_each_output(
      loader, {0, loader.size()}, model_.batch_size(), logits_of_batch, [&](const Output& output) {
        if (output.is_present()) return take({output.index, Task(config_).probabilities(output.logits)});
        take({output.index, {}, std::string(split_lines(faults.extract(output.index).mapped()).front())});
      });
}

}  // namespace gradus
