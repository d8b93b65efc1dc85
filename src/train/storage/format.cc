#include "train/storage/format.h"

#include <array>

namespace gradus {

// Format 1 named the optimizer's state by the positions of its transform in two nested chains.
std::string tensor_name_from_format_1(const std::string& name) {
  constexpr auto kRenamed =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"1.0.", ""},
                                                                    {"1.1.", ""},
                                                                    {"1.2.", ""},
                                                                    {"3.count.", "lookahead.count."},
                                                                    {"3.way.", "lookahead.offset."}});
  for (const std::string optimizer : {"state.optimizer.", "state.optimizer.architecture."}) {
    for (const auto& [before, now] : kRenamed) {
      if (const std::string prefix = optimizer + std::string(before); name.starts_with(prefix))
        return "state.optimizer." + std::string(now) + name.substr(prefix.size());
    }
  }
  return name;
}

std::string progress_from_format_1(std::string json) {
  constexpr std::string_view kBefore = R"("cut":{"slice":)";
  const size_t at = json.find(kBefore);
  return at == std::string::npos ? json : json.replace(at, kBefore.size(), R"("step_plan":{"micro_batch":)");
}

}  // namespace gradus
