#include "train/device.h"

#include "base/table.h"
#include "passes/precision.h"
#include "runtime/backend.h"

namespace gradus {

const Device& device_of(const Settings& settings) {
  const Device* named = find_named(kDevices, settings.get<std::string>("device"));
  return named == nullptr ? kDevices[0] : *named;
}

std::shared_ptr<Backend> open_backend(const Settings& settings, const BackendResources& resources) {
  std::shared_ptr<Backend> backend = device_of(settings).open(resources);
  return settings.get("precision") == "bf16" ? with_pass(std::move(backend), multiply_in_bf16) : backend;
}

void resolve_precision(Settings& settings) {
  if (settings.get("precision") == "auto")
    settings.set("precision", device_of(settings).has_bf16() ? "bf16" : "fp32");
}

bool emulates_precision(const Settings& settings) {
  return settings.get("precision") == "bf16" && !device_of(settings).has_bf16();
}

CpuBudget cpus_of(const Settings& settings, std::optional<int> earlier_threads) {
  if (const std::optional<int> threads = settings.find<int>("threads"))
    return {*threads, "the threads setting"};
  const CpuBudget budget = cpu_budget();
  return earlier_threads && *earlier_threads < budget.threads
             ? CpuBudget{*earlier_threads, "as before the resume"}
             : budget;
}

}  // namespace gradus
