#include "train/inference/prediction.h"

#include <algorithm>
#include <cmath>

#include "base/messages.h"
#include "base/shape.h"
#include "base/text.h"
#include "data/layout/folder_tree.h"
#include "data/loader.h"
#include "data/sources/picture_files.h"
#include "formats/images/formats.h"
#include "train/inference/preprocessing.h"
#include "train/resolve/resolve.h"
#include "train/step/task.h"

namespace gradus {
namespace {

/// Litter is passed over, and links to folders are not followed.
std::vector<std::string> pictures_under(const fs::path& folder, const std::vector<fs::path>& passed_over) {
  std::vector<std::string> found;
  std::vector<std::string> left_out;
  std::error_code failure;
  for (fs::recursive_directory_iterator entry(folder, failure); !failure && entry != end(entry);
       entry.increment(failure)) {
    const std::string name = entry->path().filename().string();
    const auto is_entry = [&](const fs::path& other) {
      std::error_code missing;
      return fs::equivalent(other, entry->path(), missing);
    };
    if (is_os_metadata(name) || std::ranges::any_of(passed_over, is_entry)) {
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
    print_warning("left out, as links to folders or for not being named as pictures: " + some_of(left_out),
                  "give any that you want as a PATH of its own");
  std::ranges::sort(found);
  return found;
}

Split split_in_memory(std::span<const EncodedPicture> pictures) {
  return {.origin = "pictures",
          .labels = std::vector<int32_t>(pictures.size()),
          .read = [=](int64_t index, std::string& bytes) { bytes = pictures[index].bytes; },
          .place = [=](int64_t index) { return pictures[index].name; },
          .identify = [=](int64_t index) { return PictureIdentity{0, std::ssize(pictures[index].bytes)}; }};
}

}  // namespace

std::vector<std::string> pictures_in(const std::vector<std::string>& paths,
                                     const std::vector<fs::path>& passed_over) {
  std::vector<std::string> pictures;
  for (const std::string& path : paths) {
    if (!path_exists(path))
      throw error(path, "does not exist").fix("give a picture, or a folder of pictures");
    std::ranges::move(is_folder(path) ? pictures_under(path, passed_over) : std::vector{path},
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
      transforms_(parse_transforms(transforms_for_pictures(config_), "data.val_transforms")),
      model_(config_),
      unfamiliarity_(model_.unfamiliarity(confidence_.summary)),
      features_(model_.features()),
      pass_(config_, model_, saved_,
            {model_.answers(), unfamiliarity_ ? unfamiliarity_ : model_.logits,
             features_ ? features_ : model_.logits}) {}

int64_t Predictor::feature_width() const {
  if (features_) return features_.dim(1);
  throw error(config_.model.name,
              "does not end in a dense layer with a bias, whose input would be its features")
      .fix("use a model that does, such as a probe or a ResNet");
}

void Predictor::predict(const std::vector<std::string>& pictures, const Take& take) {
  PictureFiles files("");
  for (const std::string& path : pictures) files.add(path, 0, size_of_file(path));
  predict_files(std::move(files).into_split("command line"), take);
}

void Predictor::predict(std::span<const EncodedPicture> pictures, const Take& take) {
  predict_files(split_in_memory(pictures), take);
}

void Predictor::predict_files(Split split, const Take& take) {
  if (channels() != 1 && channels() != 3) {
    throw error(saved_.file.path().string(), "takes images of {} channels, and pictures are grey or RGB",
                channels())
        .fix("score such data with `gradus eval`");
  }
  split.is_grey = channels() == 1;
  if (!pixel_range().empty()) split.pixel_range = {pixel_range()[0], pixel_range()[1]};
  split.budget = pass_.budget();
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
  const std::scoped_lock lock(turn_);
  std::map<int64_t, std::string> faults;
  Loader loader(
      split, source_image,
      {.transforms = transforms_,
       .on_bad_file = [&](int64_t index,
                          const Error& fault) { faults[index] = split_lines(fault.what()).front(); },
       .shape = config_.image},
      model_.pool());
  const int64_t batch_size = pass_.prepare(loader);
  for (int64_t first = 0; first < split.size(); first += batch_size) {
    faults.clear();
    const Batch& batch = loader.load(0, first, std::min(batch_size, split.size() - first));
    predict_batch(batch.images, first, faults, &split, take);
  }
}

void Predictor::predict_pixels(std::span<const std::span<const float>> images, const Take& take) {
  const std::scoped_lock lock(turn_);
  const Split blank{.labels = std::vector<int32_t>(images.size())};
  const int64_t batch_size = pass_.prepare(Loader(blank, config_.image, {}, model_.pool()));
  const onnx::Normalization normalization = Preprocessing(config_, channels()).normalization;
  const int64_t pixels = config_.image[0] * config_.image[1];
  for (int64_t first = 0; first < std::ssize(images); first += batch_size) {
    const Tensor batch(
        {f32, bind_batch(model_.images.shape(), std::min(batch_size, std::ssize(images) - first))});
    const std::span<float> values = batch.values();
    int64_t done = 0;
    for (const std::span<const float> image : images.subspan(first, batch.shape()[0])) {
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        for (int64_t c = 0; c < channels(); ++c)
          values[done++] = (image[c * pixels + pixel] - normalization.mean[c]) / normalization.deviation[c];
      }
    }
    predict_batch(batch, first, {}, nullptr, take);
  }
}

void Predictor::predict_batch(const Tensor& images, int64_t first,
                              const std::map<int64_t, std::string>& faults, const Split* split,
                              const Take& take) {
  const std::vector<Tensor> outputs = pass_.run(images);
  for (int64_t slot = 0; slot < images.shape()[0]; ++slot) {
    const auto row = [&](int output) {
      const size_t width = outputs[output].values().size() / images.shape()[0];
      return outputs[output].values().subspan(slot * width, width);
    };
    Prediction prediction{.index = first + slot, .images = &images, .slot = slot, .split = split};
    if (faults.contains(prediction.index)) {
      prediction.fault = faults.at(prediction.index);
    } else if (!std::ranges::all_of(row(0), [](float logit) { return std::isfinite(logit); })) {
      throw error(config_.model.name, "gives logits that are not finite")
          .fix("use earlier weights, or the transforms that these were trained with");
    } else {
      prediction.probabilities = Task(config_).probabilities(row(0), confidence_.temperature.value_or(1));
      if (unfamiliarity_) prediction.unfamiliarity = row(1)[0];
      if (features_) prediction.features = row(2);
    }
    take(prediction);
  }
}

Tensor Predictor::evidence_of(const Prediction& prediction) {
  if (!evidence_) evidence_.emplace(config_, model_.images);
  model_.load(saved_);
  const std::vector<double>& probabilities = prediction.probabilities;
  const auto likeliest =
      static_cast<int32_t>(std::ranges::max_element(probabilities) - probabilities.begin());
  return evidence_->of(model_.session(), *prediction.images, prediction.slot, likeliest);
}

}  // namespace gradus
