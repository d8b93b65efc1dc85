#include "base/table.h"
#include "models/models.h"
#include "settings/sections/sections.h"

namespace gradus {

std::vector<Setting> model_settings() {
  using namespace setting_type;
  using enum SettingKind;
  return {
      {"model.name", one_of(names_of(models())), nullptr, identity,
       "By default mnist_cnn for images below 32 pixels, resnet20 up to 64, and else resnet18."},
      {"model.num_classes", whole(1, 1 << 20), nullptr, identity, "By default from the data."},
      {"model.input_size", size(), nullptr, identity,
       "By default what the transforms give. The default transforms resize to it."},
      {"model.weights", path(), nullptr, identity,
       "A .safetensors file to start from, with PyTorch's names and layouts."},
      {"model.dropout", fraction(), 0.0, identity, "The dropout rate before the classifier."},
      {"model.norm_group", whole(1, 1 << 20), nullptr, identity,
       "Consecutive examples that share batch-norm statistics. By default batch_size; or a divisor of it, or "
       "a multiple that divides the update."},
      {"model.freeze", names(), nullptr, identity,
       "Patterns of the parameters that are not trained, such as [conv1, bn1, 'layer[12].*']. A frozen batch "
       "norm keeps its statistics."},
      {"model.freeze_statistics", flag(), false, identity,
       "Whether batch norm trains with its running statistics, and leaves them as they are."},
  };
}

}  // namespace gradus
