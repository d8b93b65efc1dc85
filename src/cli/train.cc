#include "train/train.h"

#include "base/messages.h"
#include "cli/commands.h"

namespace gradus {

namespace {

void run(Arguments& arguments, bool searches) {
  outlive_stdout_reader();
  SettingsReader reader;
  // Set first, because translating another dialect reads it.
  if (searches) reader.read_override("search.enabled", "true");
  reader = take_settings(arguments, std::move(reader));
  // Set again, because a training run's config.yaml sets it to false.
  if (searches) reader.read_override("search.enabled", "true");
  const Settings settings = reader.finish();
  on_all_ranks(settings, [&](const Ranks& ranks) {
    train(settings, {ranks, reader.notes(), reader.original_config()});
  });
}

}  // namespace

void train_command(Arguments& arguments) { run(arguments, false); }
void search_command(Arguments& arguments) { run(arguments, true); }

}  // namespace gradus
