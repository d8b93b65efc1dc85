#include "backends/xla/plugin.h"

#include <dlfcn.h>

#include <algorithm>
#include <numeric>

#include "base/environment.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace gradus::xla {
namespace {

/// XLA's own default of three quarters would waste a part, and CUDA's libraries need some of the rest.
constexpr double kUsualFraction = 0.9;

/// The environment that this library is installed in as a part of a Python package. Its interpreter may lie
/// elsewhere, and under Jupyter nothing has activated it.
fs::path own_environment() {
  Dl_info library{};
  dladdr(&kUsualFraction, &library);
  std::error_code missing;
  for (fs::path folder = fs::canonical(library.dli_fname, missing); folder.has_filename();
       folder = folder.parent_path()) {
    if (folder.filename().string().ends_with("-packages"))
      return folder.parent_path().parent_path().parent_path();
  }
  return {};
}

/// Where Python packages may be installed: in the checkout that this was built in, beside this library or
/// program, in the active environment, on PATH, and for the user.
std::vector<fs::path> prefixes() {
  std::error_code hidden;
  const fs::path prefix = fs::read_symlink("/proc/self/exe", hidden).parent_path().parent_path();
  const fs::path deps = prefix.parent_path().parent_path() / ".deps";
  std::vector<fs::path> folders{deps / "gpu", deps / "gpu_cuda12", deps / "xla", own_environment(), prefix};
  for (const auto& [variable, rest] :
       {std::pair{"VIRTUAL_ENV", ""}, {"CONDA_PREFIX", ""}, {"PATH", ".."}, {"HOME", ".local"}}) {
    for (const fs::path& folder : folders_in_variable(variable))
      folders.push_back((folder / rest).lexically_normal());
  }
  std::erase_if(folders, [](const fs::path& folder) { return !folder.is_absolute(); });
  return folders;
}

std::optional<std::string> find_installed(const char* file) {
  for (const fs::path& prefix : prefixes()) {
    std::error_code missing;
    for (const fs::directory_entry& python : fs::directory_iterator(prefix / "lib", missing)) {
      if (!python.path().filename().string().starts_with("python3")) continue;
      for (const char* packages : {"site-packages", "dist-packages"}) {
        if (const fs::path path = python.path() / packages / file; fs::exists(path, missing))
          return path.string();
      }
    }
  }
  return std::nullopt;
}

/// The folders of NVIDIA's packages that pip has put beside a plugin. CUDA 13 is one package and CUDA 12 is
/// several, and both may be there.
std::vector<fs::path> packages_beside(const fs::path& plugin) {
  std::vector<fs::path> packages = files_in(plugin.parent_path().parent_path().parent_path() / "nvidia");
  const bool is_for_12 = plugin.parent_path().filename() == "xla_cuda12";
  std::erase_if(packages, [&](const fs::path& package) {
    const std::string name = package.filename().string();
    return is_for_12 ? name == "cu13" : name.starts_with("cuda_") || name == "cublas";
  });
  return packages;
}

std::optional<std::string> compiler_beside(const fs::path& plugin) {
  for (const fs::path& package : packages_beside(plugin)) {
    if (path_exists(package / "bin/ptxas")) return package.string();
  }
  return std::nullopt;
}

/// Not all of CUDA's libraries find each other.
std::vector<std::string> libraries_beside(const fs::path& plugin) {
  std::vector<std::string> files;
  for (const fs::path& package : packages_beside(plugin)) {
    for (const fs::path& file : files_in(package / "lib")) files.push_back(file.string());
  }
  std::vector<std::string> libraries;
  for (const char* name : {"cudart", "nvrtc", "cublasLt", "cublas", "nccl", "cudnn"}) {
    for (const std::string& file : files) {
      if (file.find(fmt::format("/lib{}.so.", name)) != std::string::npos) libraries.push_back(file);
    }
  }
  return libraries;
}

}  // namespace

Plugin Plugin::any(const std::optional<std::string>& file) {
  const std::optional<std::string> found =
      file ? file : find_installed("xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so");
  if (found) return {.file = *found, .advice = "set xla.plugin to a PJRT plugin for this machine"};
  throw error("device", "xla needs a PJRT plugin, and none is installed")
      .fix("set xla.plugin to one, or for the CPU run `pip install xla-cpu-pjrt`");
}

Plugin Plugin::nvidia(const Driver& driver, const DeviceOptions& options, int first, int count) {
  std::optional<std::string> file = options.plugin;
  // CUDA 13 starts at compute capability 7.5.
  const int oldest = driver.oldest_capability();
  const bool is_old = (driver.is_installed && driver.cuda < 13) || oldest < 75;
  if (!file && !is_old) file = find_installed("jax_plugins/xla_cuda13/xla_cuda_plugin.so");
  if (!file) file = find_installed("jax_plugins/xla_cuda12/xla_cuda_plugin.so");

  const auto refusal = [](const std::string& lack, const std::string& advice) {
    return error("device", "gpu needs {}", lack).fix(advice + "; or use --device=cpu");
  };
  if (!driver.is_installed) {
    throw refusal(fmt::format("NVIDIA's driver, whose libcuda.so.1 is missing{}",
                              file ? "" : ", and NVIDIA's PJRT plugin, which is not installed"),
                  file ? "install the driver" : "install the driver, and run `./run gpu`");
  }
  if (first + count > std::ssize(driver.capabilities)) {
    throw refusal(fmt::format("{}, and NVIDIA's driver shows {}", counted(first + count, "GPU"),
                              driver.capabilities.size()),
                  "see what nvidia-smi lists, and what CUDA_VISIBLE_DEVICES allows");
  }
  if (!file) {
    throw refusal(
        fmt::format("NVIDIA's PJRT plugin{}, which is not installed", is_old ? " for CUDA 12" : ""),
        fmt::format("run `./run gpu` in a checkout, or `pip install 'jax-cuda{}-plugin[with-cuda]'`",
                    is_old ? 12 : 13));
  }
  std::vector<int64_t> visible(count);
  std::iota(visible.begin(), visible.end(), first);
  return {
      *file,
      {{"preallocate", options.preallocate},
       {"memory_fraction", static_cast<float>(options.memory_fraction.value_or(kUsualFraction))},
       {"visible_devices", visible}},
      libraries_beside(*file),
      compiler_beside(*file),
      oldest >= 80,
      "see whether nvidia-smi shows free memory and a driver for this plugin's CUDA; or use --device=cpu"};
}

}  // namespace gradus::xla
