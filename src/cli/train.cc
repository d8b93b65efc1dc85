#include "train/train.h"

#include "cli/commands.h"

namespace gradus {

void train_command(Arguments& arguments) {
  SettingsReader reader = take_settings(arguments);
  Settings settings = reader.finish();
  train(std::move(settings), reader.notes());
}

}  // namespace gradus
