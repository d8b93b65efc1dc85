// usage: write_gpu_steps FOLDER PLUGIN DEVICES [KEY VALUE]...
// Writes what a run with these settings would have NVIDIA's plugin compile for H100s: train.mlir, eval.mlir,
// and XLA's options in options.pb. Nothing is computed.

#include <utility>

#include "backends/xla/compile_options.h"
#include "backends/xla/module.h"
#include "base/text.h"
#include "runtime/backend.h"
#include "settings/reader.h"
#include "train/resolve/resolve.h"
#include "train/run/experiment.h"

namespace gradus {
namespace {

class ModuleWriter : public HostBackend {
 public:
  ModuleWriter(xla::Target target, std::string& last_text) : target_(target), text_(last_text) {}

  std::unique_ptr<Executable> compile(const Program& program) override {
    struct Idle : Executable {
      PendingResults run(std::span<const Feed> /*feeds*/, std::span<const Tensor> /*outputs*/) override {
        return {};
      }
    };
    text_ = xla::Module(program, target_).text;
    return std::make_unique<Idle>();
  }

 private:
  xla::Target target_;
  std::string& text_;
};

void write_steps(const fs::path& folder, const std::string& plugin_file, int devices,
                 const Settings& settings) {
  const xla::Driver driver{true, 13, std::vector<int>(devices, 90)};
  const xla::Plugin plugin = xla::Plugin::nvidia(driver, {plugin_file}, 0, devices);
  const xla::CompileOptions options{devices, 0, {xla::kUnsoundFlags.back()}, plugin.cuda_folder};
  write_file(folder / "options.pb", options.serialized());

  Resolved resolved = resolve_benchmark(settings, {});
  const Experiment run(std::move(resolved.config), std::move(resolved.data));
  std::string text;
  std::shared_ptr<Backend> writer =
      std::make_shared<ModuleWriter>(xla::Target{devices, plugin.has_fused_attention}, text);
  if (const ProgramPass pass = precision_pass(run.config, {"gpu"}))
    writer = with_pass(std::move(writer), pass);
  Learner learner(run.programs, run.phases, std::move(writer), false);
  const Batch batch(run.config.batch_size, run.config.image, run.config.target_width());
  learner.start(batch, run.timeline.at(0));
  write_file(folder / "train.mlir", text);
  learner.evaluate(batch, run.timeline.at(0));
  write_file(folder / "eval.mlir", text);
}

}  // namespace
}  // namespace gradus

int main(int argc, char** argv) try {
  if (argc < 4 || argc % 2 != 0) return 2;
  gradus::SettingsReader reader;
  reader.read_override("device", "xla", "the check");
  for (int i = 4; i < argc; i += 2) reader.read_override(argv[i], argv[i + 1], "the command line");
  gradus::silence_warnings();
  gradus::write_steps(argv[1], argv[2], static_cast<int>(gradus::parse_integer(argv[3]).value_or(1)),
                      reader.finish());
} catch (const std::exception& fault) {
  std::fputs(fault.what(), stderr);
  return 1;
}
