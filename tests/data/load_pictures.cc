// load_pictures [--cached] TRANSFORMS EPOCHS OUTPUT FILE...
//
// Passes picture files through a JSON list of transforms on one thread. OUTPUT is a folder, which gets each
// result as 0.f32 and on, while a line of stdout gives its height and width or its error. With "-" as
// OUTPUT it runs the loader as training does, and prints the seconds that this took.
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/files.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "data/loader.h"

namespace gradus {
namespace {

void time_loader(const Split& split, const std::vector<ImageTransform>& transforms, int64_t epochs,
                 PictureCache* cache) {
  constexpr int64_t kBatchSize = 32;
  ThreadPool pool(1);
  Loader loader(split, {0, 0, 3}, {.transforms = transforms, .cache = cache}, pool);
  const Stopwatch watch;
  for (int64_t epoch = 0; epoch < epochs; ++epoch) {
    for (int64_t first = 0; first < split.size(); first += kBatchSize)
      loader.load(epoch, first, std::min(kBatchSize, split.size() - first));
  }
  fmt::println("{}", watch.seconds());
}

void write_images(const Split& split, const std::vector<ImageTransform>& transforms, int64_t epochs,
                  PictureCache* cache, const fs::path& folder) {
  Canvas canvas(cache);
  for (int64_t draw = 0; draw < epochs * split.size(); ++draw) {
    try {
      Random random(draw);
      canvas.open(split, draw % split.size());
      for (const ImageTransform& transform : transforms) transform.apply(canvas, random);
      const Image& image = canvas.image();
      std::ofstream(folder / fmt::format("{}.f32", draw), std::ios::binary)
          .write(reinterpret_cast<const char*>(image.pixels.data()), 4 * std::ssize(image.pixels));
      fmt::println("{} {}", image.height, image.width);
    } catch (const Error& refusal) {
      fmt::println("error: {}", split_lines(refusal.what()).front());
    }
  }
}

void run(std::vector<std::string> arguments) {
  PictureCache cache;
  if (std::erase(arguments, "--cached") > 0) cache.allow(int64_t{1} << 30);
  const std::vector<ImageTransform> transforms = parse_transforms(Json::parse(arguments.at(0)), "TRANSFORMS");
  const int64_t epochs = std::stoll(arguments.at(1));
  const std::string& output = arguments.at(2);
  Split split;
  split.labels.resize(arguments.size() - 3);
  split.place = [&](int64_t index) { return arguments[3 + index]; };
  split.read = [&](int64_t index, std::string& bytes) { bytes = read_file(arguments[3 + index]); };
  if (output == "-") return time_loader(split, transforms, epochs, &cache);
  write_images(split, transforms, epochs, &cache, output);
}

}  // namespace
}  // namespace gradus

int main(int argc, char** argv) try {
  gradus::run({argv + 1, argv + argc});
} catch (const std::exception& failure) {
  std::fputs(failure.what(), stderr);
  return 2;
}
