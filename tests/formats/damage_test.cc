#include "base/random.h"
#include "formats/idx.h"
#include "formats/safetensors.h"
#include "settings/reader.h"

#include <fstream>

#include "support/support.h"

namespace gradus::test {
namespace {

/// Reads many damaged copies of a sound file. Each must be read or refused with an Error: anything else
/// that is thrown fails the test, and the sanitizers watch for the rest.
void expect_read_or_refused(const char* name, const std::string& sound,
                            const std::function<void(const fs::path&)>& read) {
  const TemporaryFolder folder;
  const fs::path path = folder.write(name, sound);
  read(path);
  Random random(1);
  int refused = 0;
  for (int round = 0; round < 1500; ++round) {
    std::string bytes = sound;
    for (int64_t edits = 1 + random.below(3); edits > 0 && !bytes.empty(); --edits) {
      const size_t at = random.below(std::ssize(bytes));
      const std::array<std::string, 4> inserted{"", std::string(1, static_cast<char>(random.bits())),
                                                sound.substr(random.below(std::ssize(sound)), 1),
                                                sound.substr(random.below(std::ssize(sound)), 9)};
      bytes.replace(at, random.below(20) == 0 ? bytes.size() : random.below(2), inserted[random.below(4)]);
    }
    std::ofstream(path, std::ios::binary) << bytes;
    refused += error_of([&] { read(path); }) == "no error" ? 0 : 1;
  }
  EXPECT_GT(refused, 500);
}

TEST(DamagedFiles, Safetensors) {
  const TemporaryFolder folder;
  write_safetensors(folder.path() / "a", {{"w", Tensor::of({1, 2, 3, 4}, {2, 2})}, {"n", 5}}, {{"k", "v"}});
  expect_read_or_refused("a.safetensors", read_file(folder.path() / "a"), [](const fs::path& path) {
    SafetensorsFile file(path);
    for (const auto& [name, entry] : file.entries()) file.read(name);
  });
}

TEST(DamagedFiles, Idx) {
  expect_read_or_refused("a", std::string("\0\0\x08\x02\0\0\0\x02\0\0\0\x03uvwxyz", 18), read_idx);
}

TEST(DamagedFiles, Configs) {
  const auto read = [](const fs::path& path) {
    SettingsReader reader;
    reader.read_file(path);
    reader.finish().to_yaml();
  };
  expect_read_or_refused(
      "a.yaml",
      "seed: &n 3\nmodel: {name: resnet20, input_size: [*n, 8]}\ndata:\n  classes: [a, 'b', \"\\u00e9\"]\n"
      "  train_transforms:\n    - flip\n    - normalize: {mean: [1e-3], std: 2}\n",
      read);
  expect_read_or_refused(
      "a.py",
      "def get_config():\n  '''Doc.'''\n  config = ConfigDict()\n  config.seed = (3)  # x\n"
      "  config.data.classes = ['a', \"b\"]\n  config.data.val_transforms = [{'pad': 1}]\n  return config\n",
      read);
}

}  // namespace
}  // namespace gradus::test
