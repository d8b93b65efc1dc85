#include "train/step/batches.h"

#include <algorithm>

#include "data/labels.h"

namespace gradus {

std::vector<float> class_weights(const RunConfig& config, const Dataset& data) {
  const Json& given = config.loss.class_weights;
  if (given.is_null()) return {};
  if (given.is_array() && given.size() == data.classes.size()) return given.get<std::vector<float>>();
  if (given.is_array()) {
    throw error(config.place("loss.class_weights"), "has {} weights, but there are {} classes", given.size(),
                data.classes.size())
        .fix("give one for each class, in order");
  }
  std::vector<float> weights;
  const int64_t classes = std::ssize(data.classes);
  for (const int64_t count : label_counts(data.train, classes)) {
    const auto least = static_cast<float>(std::max<int64_t>(count, 1));
    weights.push_back(config.is_multi_label()
                          ? static_cast<float>(std::max<int64_t>(data.train.size() - count, 1)) / least
                          : static_cast<float>(data.train.size()) / (static_cast<float>(classes) * least));
  }
  return weights;
}

Loader::Options training_batches(const RunConfig& config) {
  return {parse_transforms(config.data.train_transforms, "data.train_transforms"), config.data.shuffle,
          config.seed, config.target_width()};
}

Loader::Options validation_batches(const RunConfig& config) {
  return {parse_transforms(config.data.val_transforms, "data.val_transforms"), false, config.seed,
          config.target_width()};
}

Loader::Options learning_batches(const RunConfig& config, const Dataset& data, const Ranks& ranks) {
  Loader::Options options = training_batches(config);
  options.balanced = config.data.balanced_sampling;
  options.class_weights = class_weights(config, data);
  options.mixing = {config.data.mixup_alpha, config.data.cutmix_alpha, config.update_size()};
  if (!ranks.is_alone()) options.stride = config.batch_size;
  return options;
}

}  // namespace gradus
