#include "train/train.h"

#include <csignal>

#include "cli/commands.h"

namespace gradus {

void train_command(Arguments& arguments) {
  std::signal(SIGPIPE, SIG_IGN);  // A reader that goes away, such as `head`, must not end a run.
  SettingsReader reader = take_settings(arguments);
  Settings settings = reader.finish();
  train(std::move(settings), reader.notes(), reader.upstride_config());
}

}  // namespace gradus
