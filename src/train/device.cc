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
