#include "base/environment.h"
#include "base/messages.h"
#include "base/signals.h"
#include "base/text.h"
#include "cli/commands.h"
#include "formats/csv.h"
#include "formats/npy.h"
#include "train/inference/prediction.h"
#include "train/resolve/resolve.h"

namespace gradus {

void embed_command(Arguments& arguments) {
  const fs::path output = expand_home(arguments.take_value("output").value_or(""));
  if (output.extension() != ".npy")
    throw error("--output", "must name a .npy file").fix("write --output features.npy");
  const std::string use = arguments.take_value("use").value_or(kDefaultUse);
  SavedModel model = open_model(arguments.expect_word("MODEL"), use);
  std::vector<std::string> paths{arguments.expect_word("PATH")};
  while (const std::optional<std::string> word = arguments.take_word()) paths.push_back(*word);
  Settings settings = take_settings(arguments, settings_of(model.file)).finish();
  const std::vector<std::string> pictures = pictures_in(paths);
  Predictor predictor(std::move(model), std::move(settings));
  const int64_t width = predictor.feature_width();

  const DeferredSignals deferred;  // So that a stop removes the partial file.
  make_writable_folder(output.parent_path() / ".");
  AtomicFile features(output);
  features.append(npy_header(0, width));
  std::string list = "path\n";
  int64_t rows = 0;
  predictor.predict(pictures, [&](const Prediction& prediction) {
    if (stop_requested()) throw Stopped();
    show_status(fmt::format("embedding: {} of {}", prediction.index + 1, pictures.size()));
    if (!prediction.fault.empty()) return print_warning(prediction.fault + "; it gets no row", "repair it");
    features.append(
        {reinterpret_cast<const char*>(prediction.features.data()), prediction.features.size_bytes()});
    // An apostrophe would keep a spreadsheet from running "=a.png" too, but would be no path.
    const std::string& path = pictures[prediction.index];
    list += csv_field(path.find_first_of("=+-@\t\r") == 0 ? "./" + path : path) + "\n";
    ++rows;
  });
  if (rows > 0) {
    const fs::path list_file = fs::path(output).replace_extension(".paths.csv");
    features.overwrite(0, npy_header(rows, width));
    features.commit();
    write_file(list_file, list);
    print_line(printable(fmt::format("features: {}, float32 [{}, {}]", output.string(), rows, width)));
    print_line(printable(fmt::format("paths: {}, a line for each row", list_file.string())));
  }
  if (rows < std::ssize(pictures)) {
    throw error("embed", "{} of {} files could not be read", std::ssize(pictures) - rows, pictures.size())
        .fix("repair them, or leave them out");
  }
}

}  // namespace gradus
