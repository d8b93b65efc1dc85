#include "train/setup/device.h"

#include <algorithm>

#include "backends/cpu/bf16.h"
#include "backends/cpu/limits.h"
#include "base/messages.h"
#include "base/text.h"
#include "ops/primitives.h"
#include "passes/precision.h"
#include "runtime/several_devices.h"

namespace gradus {
namespace {

DeviceOptions device_options_of(const RunConfig& config) {
  return {config.device.plugin, config.device.preallocate, config.device.memory_fraction,
          config.device.count};
}

bool cpu_has_bf16() { return cpu::bf16_hardware() != cpu::Bf16Hardware::none; }

}  // namespace

/// NVIDIA's tensor cores have fp16 from the seventh generation on, and bf16 from the eighth.
std::string fastest_precision(const OpenDevice& device) {
  if (device.name.kind == "cpu") return cpu_has_bf16() ? "bf16" : "fp32";
  if (device.name.kind == "reference") return "fp32";
  if (device.name.kind == "xla") return device.xla.client->devices()[0].kind == "cpu" ? "fp32" : "bf16";
  const int oldest = xla::Driver::ask().oldest_capability();
  if (oldest >= 80) return "bf16";
  return oldest >= 70 ? "fp16" : "fp32";
}

std::pair<std::string, std::string> cause_and_fix(const Error& lack) {
  const std::vector<std::string_view> said = split_lines(lack.what());
  return {std::string(said.front().substr(said.front().find(": ") + 2)), std::string(trim(said.back()))};
}

Device device_of(const RunConfig& config, const Ranks& ranks) {
  const DeviceOptions options = device_options_of(config);
  if (options.count > 1 && !ranks.is_alone()) {
    throw error(config.place("num_devices"), "is {}, but each of several processes takes one device",
                options.count)
        .fix("start a process for each device, and set num_devices to 1");
  }
  Device device{open_device(config.device.name, options, ranks.rank_on_host())};
  const DeviceName& name = device.open.name;
  const auto& [client, first, count] = device.open.xla;
  device.description = name.text();
  if (client) {
    device.description +=
        fmt::format(" ({}{})", count > 1 ? fmt::format("{} x ", count) : "", client->devices()[0].kind);
    if (config.memory_limit)
      device.warnings.push_back(
          {"memory_limit does not bind what XLA takes", "for a GPU, set gpu.memory_fraction"});
  }
  const auto& precision = config.precision;
  const bool is_cpu = !client || client->devices()[0].kind == "cpu";
  if (is_cpu && (precision == "fp16" || (precision == "bf16" && (name.kind != "cpu" || !cpu_has_bf16())))) {
    device.warnings.push_back(
        {fmt::format("this CPU has no {}, so it is imitated, more slowly than fp32", precision),
         "set precision to fp32"});
  }
  return device;
}

std::vector<std::string> list_devices(const RunConfig& config) {
  std::vector<std::string> lines;
  const auto add = [&](const std::string& name, const std::string& facts) {
    lines.push_back(fmt::format("{:<10} {}", name, printable(facts)));
  };
  add("cpu",
      fmt::format("{}, {}", counted(cpus_of(config).threads, "thread"), in_mebibytes(memory_budget().bytes)));
  DeviceOptions all = device_options_of(config);
  all.count = 0;
  for (const std::string name : {"gpu", "xla"}) {
    try {
      std::vector<std::string> found;
      for (const auto& [kind, bytes, number] : open_device(name, all).xla.client->devices())
        found.push_back(bytes ? kind + ", " + in_mebibytes(*bytes) : kind);
      if (name == "xla") add(name, fmt::format("{} x {}", found.size(), found[0]));
      for (size_t i = 0; name == "gpu" && i < found.size(); ++i) add(fmt::format("gpu:{}", i), found[i]);
    } catch (const Error& lack) {
      const auto [cause, fix] = cause_and_fix(lack);
      add(name, "none: " + cause);
      add("", fix);
    }
  }
  add("reference", "plain loops, for checking");
  return lines;
}

ProgramPass precision_pass(const RunConfig& config, const DeviceName& device) {
  if (config.precision == "fp16") return multiply_in_fp16;
  if (config.precision != "bf16") return nullptr;
  return device.kind == "cpu" ? cpu::in_bf16 : multiply_in_bf16;
}

BackendResources resources_of(int threads, const Ranks& ranks) {
  return {.pool = std::make_shared<ThreadPool>(threads),
          .processes = ranks.size(),
          .rank_on_host = ranks.rank_on_host()};
}

std::shared_ptr<Backend> open_backend(const RunConfig& config, const BackendResources& resources) {
  const OpenDevice device =
      open_device(config.device.name, device_options_of(config), resources.rank_on_host);
  std::shared_ptr<Backend> backend = device.name.kind == "cpu" ? cpu_backend_on(resources) : nullptr;
  if (!backend)
    backend = device.xla.client ? xla_backend(device.xla, resources.pool, config.precision != "fp32")
                                : reference_backend();
  if (device.xla.client && resources.processes > 1) {  // MPI sums in the host's memory.
    backend = several_devices(
        std::move(backend),
        {[](const Node& node) { return node.op == &kAllReduce ? 1 : 0; }, [](int) { return 0; }},
        [resources](int) { return cpu_backend_on(resources); });
  }
  const ProgramPass pass = precision_pass(config, device.name);
  return pass == nullptr ? backend : with_pass(std::move(backend), pass);
}

CpuBudget cpus_of(const RunConfig& config, const Ranks& ranks, const Progress& earlier) {
  CpuBudget budget = ranks.cpus();
  if (earlier.processes == ranks.size() && earlier.threads > 0 && earlier.threads < budget.threads)
    budget = {earlier.threads, "as before the resume"};
  if (const std::optional<int> threads = config.threads) budget = {*threads, "the threads setting"};
  const auto fewest = static_cast<int>(ranks.least(budget.threads));
  return fewest < budget.threads ? CpuBudget{fewest, "the fewest of any rank"} : budget;
}

}  // namespace gradus
