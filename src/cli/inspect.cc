#include "base/text.h"
#include "cli/commands.h"
#include "train/storage/model_file.h"

namespace gradus {

void inspect_command(Arguments& arguments) {
  const bool as_json = arguments.take_switch("json");
  const std::string path = arguments.expect_word("FILE");
  arguments.expect_end();
  const ModelFile file(path);

  if (as_json) {
    nlohmann::json tensors = nlohmann::json::object();
    for (const auto& [name, entry] : file.entries())
      tensors[name] = {{"dtype", entry.dtype}, {"shape", entry.shape}};
    return fmt::println("{}", nlohmann::json{{"metadata", file.metadata()}, {"tensors", tensors}}.dump());
  }
  int64_t bytes = 0;
  for (const auto& [name, entry] : file.entries()) bytes += entry.end - entry.begin;
  fmt::println("{}: {}{} tensors, {}\n", printable(path), file.is_checkpoint() ? "a sound checkpoint, " : "",
               with_commas(std::ssize(file.entries())), in_mebibytes(bytes));
  for (const auto& [key, value] : file.metadata()) fmt::println("{}: {}", printable(key), printable(value));
  if (!file.metadata().empty()) fmt::println("");
  for (const auto& [name, entry] : file.entries())
    fmt::println("{:<7} {:<20} {}", entry.dtype, to_string(entry.shape), printable(name));
}

}  // namespace gradus
