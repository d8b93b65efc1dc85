#include "train/inference/prediction.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/messages.h"
#include "base/signals.h"
#include "base/text.h"
#include "data/loader.h"
#include "data/sources/picture_files.h"
#include "train/inference/preprocessing.h"
#include "train/resolve/resolve.h"
#include "train/setup/device.h"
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
    if (is_litter(name)) {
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
    throw error(folder.string(), "holds no pictures").fix("give JPEG, PNG, WebP, GIF, BMP or TIFF files");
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

std::vector<double> probabilities_from(std::span<const float> logits) {
  const double greatest = std::ranges::max(logits);
  std::vector<double> shares;
  for (const float logit : logits) shares.push_back(std::exp(logit - greatest));
  const double total = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share /= total;
  return shares;
}

Predictor::Predictor(SavedModel model, Settings settings)
    : model_(std::move(model)),
      config_(resolve_inference(model_.file, std::move(settings))),
      classes_(classes_of(model_.file, config_)),
      classifier_(config_),
      resources_{std::make_shared<ThreadPool>(cpus_of(config_).threads)} {}

void Predictor::predict(const std::vector<std::string>& pictures, const Take& take) {
  if (channels() != 1 && channels() != 3) {
    throw error(model_.file.path().string(), "takes images of {} channels, and pictures are grey or RGB",
                channels())
        .fix("score such data with `gradus eval`");
  }
  Split split = split_of(pictures);
  split.is_grey = channels() == 1;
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

Session& Predictor::session_for(const Loader& loader) {
  const int64_t examples = std::min(loader.size(), config_.batch_size);
  if (session_ && examples <= planned_for_) return *session_;
  session_.reset();  // The plan counts on its memory.
  const std::vector<Variable> weights = weights_of(classifier_.scope);
  batch_size_ =
      examples_that_fit(config_, loader, classifier_.images, classifier_.logits, weights, resources_, true);
  planned_for_ = examples;
  Session session(classifier_.graph, open_backend(config_, resources_));
  load_weights(model_, weights, session);
  return session_.emplace(std::move(session));
}

void Predictor::predict(const Split& split, const Shape& source_image, const Take& take) {
  std::map<int64_t, std::string> faults;
  Loader loader(split, source_image,
                {.transforms = parse_transforms(transforms_for_pictures(config_), "data.val_transforms"),
                 .on_bad_file = [&](int64_t index, const Error& fault) { faults[index] = fault.what(); }},
                *resources_.pool);
  Session& session = session_for(loader);
  const int64_t classes = std::ssize(classes_);
  for (int64_t first = 0; first < loader.size(); first += batch_size_) {
    if (stop_requested()) throw Stopped();
    faults.clear();
    const Batch& batch = loader.load(0, first, std::min(batch_size_, loader.size() - first));
    const Tensor logits = session.eval(classifier_.logits, {{classifier_.images, batch.images}});
    if (!is_finite(logits)) {
      throw error(model_.file.path().string(), "gives logits that are not finite")
          .fix("use earlier weights, or the transforms that these were trained with");
    }
    for (int64_t i = 0; i < batch.size(); ++i) {
      Prediction prediction{first + i};
      if (faults.contains(first + i)) {
        prediction.fault = split_lines(faults.at(first + i)).front();
      } else {
        prediction.probabilities = probabilities_from(logits.values().subspan(i * classes, classes));
      }
      take(prediction);
    }
  }
}

}  // namespace gradus
