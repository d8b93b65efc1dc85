#include "train/bench.h"

#include <algorithm>

#include "base/shape.h"
#include "base/text.h"
#include "cli/commands.h"

namespace gradus {
namespace {

/// One object for each kind of kernel, the costliest first, with its metrics for one step.
Json kernels_of(const BenchResult& result) {
  std::vector<std::pair<std::string, Profile::Row>> rows(result.profile.rows.begin(),
                                                         result.profile.rows.end());
  std::ranges::sort(rows, std::greater(), [](const auto& named) { return named.second.seconds; });
  const auto steps = static_cast<double>(result.steps);
  Json kernels = Json::array();
  for (const auto& [name, row] : rows) {
    kernels.push_back({{"name", name},
                       {"calls", static_cast<double>(row.calls) / steps},
                       {"ms", 1e3 * row.seconds / steps},
                       {"gflops_per_second", 1e-9 * row.flops / row.seconds},
                       {"gigabytes_per_second", 1e-9 * row.bytes / row.seconds}});
  }
  return kernels;
}

Json to_json(const BenchResult& result, bool with_profile) {
  Json fields{{"model", result.model},
              {"batch_size", result.batch[0]},
              {"input_size", {result.batch[1], result.batch[2]}},
              {"processes", result.processes},
              {"threads", result.threads},
              {"steps", result.steps},
              {"step_ms", 1e3 * result.median_seconds},
              {"min_ms", 1e3 * result.least_seconds},
              {"images_per_second", static_cast<double>(result.batch[0]) / result.median_seconds},
              {"planned_memory_bytes", result.planned_bytes},
              {"peak_memory_bytes", result.peak_bytes}};
  if (!with_profile) return fields;
  fields["machine"] = {{"instruction_set", result.limits.instruction_set},
                       {"gflops_per_second", 1e-9 * result.limits.flops_per_second},
                       {"gigabytes_per_second", 1e-9 * result.limits.bytes_per_second}};
  fields["kernels"] = kernels_of(result);
  return fields;
}

void print_profile(const BenchResult& result) {
  fmt::println("machine: {}, {:.0f} GFLOP/s at the FMA peak, {:.0f} GB/s from memory\n",
               result.limits.instruction_set, 1e-9 * result.limits.flops_per_second,
               1e-9 * result.limits.bytes_per_second);
  fmt::println("{:>9} {:>6} {:>8} {:>6}  kernel", "ms a step", "calls", "GFLOP/s", "GB/s");
  for (const Json& kernel : kernels_of(result)) {
    const auto metric = [&](const char* key) { return kernel[key].get<double>(); };
    fmt::println("{:9.3f} {:6.3g} {:8.0f} {:6.1f}  {}", metric("ms"), metric("calls"),
                 metric("gflops_per_second"), metric("gigabytes_per_second"),
                 kernel["name"].get<std::string>());
  }
}

void print(const BenchResult& result, bool as_json, bool with_profile) {
  if (as_json) {
    fmt::println("{}", to_json(result, with_profile).dump());
    return;
  }
  fmt::println("{}, batch {}, threads: {}{}", result.model, to_string(result.batch), result.threads,
               result.processes == 1 ? "" : fmt::format(" in each of {} processes", result.processes));
  fmt::println("step: {:.2f} ms (median of {}; fastest {:.2f} ms), {:.0f} images/s",
               1e3 * result.median_seconds, result.steps, 1e3 * result.least_seconds,
               static_cast<double>(result.batch[0]) / result.median_seconds);
  fmt::println("memory: {} planned, {} at the peak", in_mebibytes(result.planned_bytes),
               in_mebibytes(result.peak_bytes));
  if (with_profile) print_profile(result);
}

}  // namespace

void bench_command(Arguments& arguments) {
  const bool as_json = arguments.take_switch("json");
  const bool with_profile = arguments.take_switch("profile");
  if (arguments.take_switch("avx2")) cpu::hold_to_avx2();
  double seconds = 3;
  for (const std::string& given : arguments.take_values("seconds")) {
    seconds = parse_number(given).value_or(-1);
    if (!(seconds >= 0) || seconds > 3600)
      throw error("--seconds", "\"{}\" is not allowed", given).fix("give a number from 0 to 3600");
  }
  const Settings settings = take_settings(arguments).finish();
  on_all_ranks(settings, [&](const Ranks& ranks) {
    const BenchResult result = bench(settings, seconds, with_profile, ranks);
    if (ranks.leads()) print(result, as_json, with_profile);
  });
}

}  // namespace gradus
