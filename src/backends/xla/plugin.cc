#include "backends/xla/plugin.h"

#include <dlfcn.h>

#include <cstdlib>
#include <ranges>

#include "base/error.h"
#include "base/files.h"

namespace gradus::xla {
namespace {

/// XLA's own default of three quarters would waste a part, and CUDA's libraries need some of the rest.
constexpr double kUsualFraction = 0.9;

/// Where Python packages may be installed: in the checkout that this was built in, beside this program, in
/// the active environment, on PATH, and for the user.
std::vector<fs::path> prefixes() {
  std::error_code hidden;
  const fs::path prefix = fs::read_symlink("/proc/self/exe", hidden).parent_path().parent_path();
  const fs::path deps = prefix.parent_path().parent_path() / ".deps";
  std::vector<fs::path> folders{deps / "gpu", deps / "xla", prefix};
  for (const auto& [variable, rest] :
       {std::pair{"VIRTUAL_ENV", ""}, {"CONDA_PREFIX", ""}, {"PATH", ".."}, {"HOME", ".local"}}) {
    const char* list = std::getenv(variable);
    for (const auto part : std::views::split(std::string_view(list == nullptr ? "" : list), ':'))
      folders.push_back((fs::path(part.begin(), part.end()) / rest).lexically_normal());
  }
  std::erase_if(folders, [](const fs::path& folder) { return !folder.is_absolute(); });
  return folders;
}

std::optional<std::string> find_installed(std::initializer_list<const char*> files) {
  for (const fs::path& prefix : prefixes()) {
    std::error_code missing;
    for (const fs::directory_entry& python : fs::directory_iterator(prefix / "lib", missing)) {
      if (!python.path().filename().string().starts_with("python3")) continue;
      for (const char* file : files) {
        for (const char* packages : {"site-packages", "dist-packages"}) {
          if (const fs::path path = python.path() / packages / file; fs::exists(path, missing))
            return path.string();
        }
      }
    }
  }
  return std::nullopt;
}

bool has_nvidia_driver() { return dlopen("libcuda.so.1", RTLD_LAZY) != nullptr; }

}  // namespace

Plugin Plugin::any(const std::optional<std::string>& file) {
  const std::optional<std::string> found =
      file ? file : find_installed({"xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"});
  if (found) return {.file = *found, .advice = "set xla.plugin to a PJRT plugin for this machine"};
  throw error("device", "xla needs a PJRT plugin, and none is installed")
      .fix("set xla.plugin to one, or for the CPU run `pip install xla-cpu-pjrt`");
}

Plugin Plugin::nvidia(const std::optional<std::string>& file, const Gpu& gpu) {
  const std::optional<std::string> found =
      file ? file
           : find_installed(
                 {"jax_plugins/xla_cuda13/xla_cuda_plugin.so", "jax_plugins/xla_cuda12/xla_cuda_plugin.so"});
  const bool has_driver = has_nvidia_driver();
  if (!found) {
    throw error("device", "gpu needs NVIDIA's PJRT plugin, which is not installed{}",
                has_driver ? "" : ", and NVIDIA's driver, whose libcuda.so.1 is missing too")
        .fix(
            "run `./run gpu` in a checkout, or `pip install 'jax-cuda13-plugin[with-cuda]'`; or use "
            "--device=cpu");
  }
  Plugin plugin{*found,
                {{"preallocate", gpu.preallocate},
                 {"memory_fraction", static_cast<float>(gpu.memory_fraction.value_or(kUsualFraction))}},
                has_driver
                    ? "see whether nvidia-smi lists that GPU, and a driver for CUDA 13; or use --device=cpu"
                    : "install NVIDIA's driver, whose libcuda.so.1 is missing; or use --device=cpu"};
  if (gpu.number) plugin.options.emplace_back("visible_devices", std::vector<int64_t>{*gpu.number});
  return plugin;
}

}  // namespace gradus::xla
