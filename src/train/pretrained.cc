#include "train/pretrained.h"

#include "train/model_file.h"
#include "train/weights.h"

namespace gradus {

void adopt_from_weights(Settings& settings, const Shape& /*image*/) {
  const std::optional<std::string> file = settings.find<std::string>("model.weights");
  if (!file || !path_exists(*file)) return;  // A run that resumes can do without them.
  const ModelFile weights(*file);
  if (!weights.describes_itself()) return;
  const Settings theirs = weights.settings();
  settings.fill_in("model.name", theirs.get("model.name"));
  if (settings.is_given("model.input_size") || settings.is_given("data.train_transforms")) return;
  for (const char* name : {"data.train_transforms", "data.val_transforms"})
    settings.fill_in(name, theirs.get(name));
}

std::vector<std::string> load_pretrained(const Settings& settings, const std::vector<Variable>& weights,
                                         Session& session) {
  if (const auto path = settings.find<std::string>("model.weights")) {
    ModelFile file(*path);
    load_weights(file, weights, session);
  }
  return {};
}

}  // namespace gradus
