// Writes folders of event files, for test_tensorboard.py to read with TensorBoard.
#include <cmath>

#include "formats/tensorboard/event_files.h"
#include "gradus/gradus.h"
#include "settings/reader.h"
#include "train/step/programs.h"

namespace gradus {
namespace {

void write_curves(EventWriter writer) {
  for (int step = 1; step <= 50; ++step) {
    writer.scalar("loss", 1.0 / step, step);
    writer.histogram("weights", init::uniform(-step, step)({f32, {1000}}, step), step);
  }
  writer.histogram("counts", Tensor::of<int32_t>({0, 0, 1, 15, 60}), 1);
  writer.histogram("constant", Tensor::of({2, 2, 2}), 1);
}

void write_oddities(EventWriter writer) {
  int64_t step = 0;
  for (const double value : {double{NAN}, -HUGE_VAL, 1e300, 0.5}) writer.scalar("odd", value, ++step);
  writer.scalar("größe/<b>\n\xFF", 1, int64_t{1} << 40);
  writer.histogram("some finite", Tensor::of({NAN, -3e38, INFINITY, 3e38}), 1);
  writer.histogram("none finite", Tensor::of({NAN}), 1);
  const Graph graph;
  Value total = zeros(graph, {});
  for (const char* name : {"a.b", "a/b", "a", ".", "^x:0", "\xFF", "add", "a..c."})
    total = total + graph.placeholder(name);
  writer.graph(graph);
}

/// Logged to 150, killed in the middle of an event, and resumed from 100.
void write_resumed(const fs::path& folder) {
  const auto log = [&](int first, int last, double value) {
    EventWriter writer(folder);
    for (int step = first; step <= last; ++step) writer.scalar("loss", value, step);
  };
  log(1, 150, 1);
  const fs::path file = fs::directory_iterator(folder)->path();
  fs::resize_file(file, fs::file_size(file) - 7);
  remove_events_after(folder, 100);
  log(101, 200, 2);
}

void write_run(EventWriter writer, const std::string& text, const Shape& image) {
  SettingsReader reader;
  reader.read_text(text, "settings");
  reader.read_text("model: {num_classes: 10, norm_group: 8, dropout: 0.1}", "settings");
  const RunConfig config(reader.finish());
  writer.graph(
      Programs(config, Graph(), image, {{nullptr, image, config.optimizer, config.schedule}}, false, {})
          .graph);
}

}  // namespace
}  // namespace gradus

int main(int argc, char** argv) {
  using namespace gradus;
  if (argc != 2) return 2;
  const fs::path folder = argv[1];
  write_curves(EventWriter(folder / "curves"));
  write_oddities(EventWriter(folder / "oddities"));
  write_resumed(folder / "resumed");
  write_run(EventWriter(folder / "mnist_cnn"), "model: {name: mnist_cnn}", {28, 28, 1});
  write_run(
      EventWriter(folder / "resnet20"),
      "{model: {name: resnet20}, optimizer: {name: adamw, clip_norm: 1}, gradient_accumulation_steps: 2}",
      {32, 32, 3});
}
