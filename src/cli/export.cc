#include "cli/commands.h"
#include "train/exporting/request.h"
#include "train/resolve/resolve.h"

namespace gradus {

void export_command(Arguments& arguments) {
  const ExportRequest request{
      arguments.expect_word("MODEL"),    arguments.take_value("use").value_or(kDefaultUse),
      arguments.take_value("output"),    arguments.take_value("format"),
      arguments.take_value("precision"), arguments.take_switch("signed")};
  SavedModel model = open_model(request.input, request.use);
  Settings settings =
      request.is_onnx() ? take_settings(arguments, settings_of(model.file)).finish() : Settings();
  arguments.expect_end();
  request.carry_out(model, std::move(settings));
}

}  // namespace gradus
