#include "train/device.h"

#include "backends/cpu/limits.h"
#include "backends/xla/backend.h"
#include "base/text.h"
#include "passes/precision.h"
#include "runtime/backend.h"

namespace gradus {
namespace {

/// For "xla", "gpu" or "gpu:N". A bare "gpu" sees them all.
std::shared_ptr<xla::Client> client_for(const std::string& name, const Settings& settings) {
  if (const std::optional<std::string> missing = xla::missing_from_build()) {
    throw error(settings.place("device"), "{} cannot be used: {}", name, *missing)
        .fix(
            "run `./run gpu`, which installs that and NVIDIA's plugin and builds again; or use --device=cpu");
  }
  const std::optional<std::string> file = settings.find<std::string>("xla.plugin");
  if (name == "xla") return xla::Client::open(xla::Plugin::any(file));
  xla::Plugin::Gpu gpu{
      {}, settings.get<bool>("gpu.preallocate"), settings.find<double>("gpu.memory_fraction")};
  if (name != "gpu") gpu.number = std::stoi(name.substr(name.find(':') + 1));
  return xla::Client::open(xla::Plugin::nvidia(file, gpu));
}

}  // namespace

Device device_of(const Settings& settings) {
  const auto name = settings.get<std::string>("device");
  if (name == "auto" || name == "cpu")
    return {"cpu", cpu::bf16_hardware() != cpu::Bf16Hardware::none, false, cpu_backend_on};
  if (name == "reference")
    return {name, false, false, [](const BackendResources&) { return reference_backend(); }};
  const std::shared_ptr<xla::Client> client = client_for(name == "gpu" ? "gpu:0" : name, settings);
  const std::string kind = client->devices()[0].kind;
  return {fmt::format("{} ({})", name, kind), kind != "cpu", true,
          [client](const BackendResources&) { return xla_backend(client); }};
}

std::vector<std::string> list_devices(const Settings& settings) {
  std::vector<std::string> lines;
  const auto add = [&](const std::string& name, const std::string& facts) {
    lines.push_back(fmt::format("{:<10} {}", name, printable(facts)));
  };
  add("cpu", fmt::format("{} threads, {}", cpus_of(settings).threads, in_mebibytes(memory_budget().bytes)));
  for (const std::string name : {"gpu", "xla"}) {
    try {
      std::vector<xla::Client::Device> devices = client_for(name, settings)->devices();
      if (name == "xla") devices.resize(1);
      for (size_t i = 0; i < devices.size(); ++i) {
        const auto& [kind, bytes] = devices[i];
        add(name == "gpu" ? fmt::format("gpu:{}", i) : name,
            bytes ? kind + ", " + in_mebibytes(*bytes) : kind);
      }
    } catch (const Error& lack) {
      const std::vector<std::string_view> said = split_lines(lack.what());
      add(name, fmt::format("none: {}", said.front().substr(said.front().find(": ") + 2)));
      add("", std::string(trim(said.back())));
    }
  }
  add("reference", "plain loops, for checking");
  return lines;
}

std::shared_ptr<Backend> open_backend(const Settings& settings, const BackendResources& resources) {
  std::shared_ptr<Backend> backend = device_of(settings).open(resources);
  return settings.get("precision") == "bf16" ? with_pass(std::move(backend), multiply_in_bf16) : backend;
}

void resolve_precision(Settings& settings) {
  if (settings.get("precision") == "auto")
    settings.set("precision", device_of(settings).has_bf16 ? "bf16" : "fp32");
}

bool emulates_precision(const Settings& settings) {
  return settings.get("precision") == "bf16" && !device_of(settings).has_bf16;
}

CpuBudget cpus_of(const Settings& settings, const Ranks& ranks, const Progress& earlier) {
  CpuBudget budget = ranks.cpus();
  if (earlier.processes == ranks.size() && earlier.threads > 0 && earlier.threads < budget.threads)
    budget = {earlier.threads, "as before the resume"};
  if (const std::optional<int> threads = settings.find<int>("threads"))
    budget = {*threads, "the threads setting"};
  const auto fewest = static_cast<int>(ranks.least(budget.threads));
  return fewest < budget.threads ? CpuBudget{fewest, "the fewest of any rank"} : budget;
}

}  // namespace gradus
