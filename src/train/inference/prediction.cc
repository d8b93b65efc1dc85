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

}  // namespace

Split picture_files_for(const std::vector<std::string>& pictures, const RunConfig& config) {
  PictureFiles files("");
  for (const std::string& path : pictures) files.add(path, 0, size_of_file(path));
  Split split = std::move(files).into_split("command line");
  split.is_grey = config.image[2] == 1;
  if (const std::vector<double>& range = config.data.pixel_range; !range.empty())
    split.pixel_range = {range[0], range[1]};
  return split;
}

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
      confidence_(saved_.confidence()),
      model_(config_),
      unfamiliarity_(model_.unfamiliarity(confidence_.summary)) {}

void Predictor::predict(const std::vector<std::string>& pictures, const Take& take) {
  if (channels() != 1 && channels() != 3) {
    throw error(saved_.file.path().string(), "takes images of {} channels, and pictures are grey or RGB",
                channels())
        .fix("score such data with `gradus eval`");
  }
  Split split = picture_files_for(pictures, config_);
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
  Tensor unfamiliarity = 0.0;
  const auto logits_of_batch = [&](const Batch& batch) {
    const Value second = unfamiliarity_ ? unfamiliarity_ : model_.logits;
    const Results out = model_.session().run({{model_.images, batch.images}}, {model_.logits, second});
    unfamiliarity = out[second];
    const Tensor logits = out[model_.logits];
    if (is_finite(logits)) return logits;
    throw error(saved_.file.path().string(), "gives logits that are not finite")
        .fix("use earlier weights, or the transforms that these were trained with");
  };
  for_each_output(
      loader, {0, loader.size()}, model_.batch_size(), logits_of_batch, [&](const Output& output) {
        Prediction prediction{.index = output.index, .batch = &output.batch, .slot = output.slot};
        if (!output.is_present()) {
          prediction.fault = split_lines(faults.extract(output.index).mapped()).front();
          return take(prediction);
        }
        prediction.probabilities =
            Task(config_).probabilities(output.logits, confidence_.temperature.value_or(1));
        if (unfamiliarity_) prediction.unfamiliarity = unfamiliarity.values()[output.slot];
        const auto likeliest =
            static_cast<int32_t>(std::ranges::max_element(output.logits) - output.logits.begin());
        if (evidence_)
          prediction.evidence = evidence_->of(model_.session(), output.batch.images, output.slot, likeliest);
        take(prediction);
      });
}

}  // namespace gradus
