#include "train/prediction.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "data/loader.h"
#include "data/sources/picture_files.h"
#include "train/classifier.h"
#include "train/console.h"
#include "train/device.h"
#include "train/memory_plan.h"
#include "train/preprocessing.h"
#include "train/weights.h"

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
  for (const std::string& path : pictures) files.add(path, 0, 0);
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

void predict(SavedModel& model, const Settings& settings, const Shape& image,
             const std::vector<std::string>& pictures, const std::function<void(const Prediction&)>& take) {
  const std::string place = model.file.path().string();
  if (image[2] != 1 && image[2] != 3) {
    throw error(place, "takes images of {} channels, and pictures are grey or RGB", image[2])
        .fix("score such data with `gradus eval`");
  }
  const BackendResources resources{std::make_shared<ThreadPool>(cpus_of(settings).threads)};
  std::map<int64_t, std::string> faults;
  Split split = split_of(pictures);
  split.is_grey = image[2] == 1;
  Loader loader(split, {0, 0, image[2]},
                {.transforms = parse_transforms(transforms_for_pictures(settings), "data.val_transforms"),
                 .on_bad_file = [&](int64_t index, const Error& fault) { faults[index] = fault.what(); }},
                *resources.pool);
  const Classifier classifier(settings, image);
  const std::vector<Variable> weights = weights_of(classifier.scope);
  const int64_t batch_size =
      examples_that_fit(settings, split, classifier.images, classifier.logits, weights, resources, true);
  Session session(classifier.graph, open_backend(settings, resources));
  load_weights(model.file, weights, session, model.prefix);

  const int64_t classes = classifier.logits.dim(1);
  for (int64_t first = 0; first < loader.size(); first += batch_size) {
    faults.clear();
    const Batch& batch = loader.load(0, first, std::min(batch_size, loader.size() - first));
    const Tensor logits = session.eval(classifier.logits, {{classifier.images, batch.images}});
    if (!is_finite(logits)) {
      throw error(place, "gives logits that are not finite")
          .fix("use earlier weights, or the transforms that these were trained with");
    }
    for (int64_t i = 0; i < batch.size(); ++i) {
      Prediction prediction{pictures[first + i]};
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
