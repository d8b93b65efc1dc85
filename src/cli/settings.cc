#include "cli/commands.h"
#include "settings/reference.h"

namespace gradus {

void settings_command(Arguments& arguments) {
  const bool as_schema = arguments.take_switch("schema");
  const bool as_markdown = !as_schema && arguments.take_switch("markdown");
  arguments.expect_end();
  if (as_schema) {
    fmt::println("{}", settings_schema().dump(2));
  } else {
    fmt::print("{}", as_markdown ? settings_as_markdown() : settings_as_text());
  }
}

}  // namespace gradus
