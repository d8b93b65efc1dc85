#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace gradus {

/// What a back end spent on its kernels. Those with the same name and shapes share a row.
struct Profile {
  struct Row {
    int64_t calls = 0;
    double seconds = 0;
    double flops = 0;  ///< Those of the direct method, whichever method ran.
    double bytes = 0;  ///< Of the inputs and the outputs, each counted once.
  };

  /// Moves in the rows of one of several threads that worked side by side.
  void take(Profile& other, int threads) {
    for (const auto& [name, row] : other.rows) {
      Row& ours = rows[name];
      ours = {ours.calls + row.calls, ours.seconds + row.seconds / threads, ours.flops + row.flops,
              ours.bytes + row.bytes};
    }
    other.rows.clear();
  }

  bool recording = false;
  std::map<std::string, Row> rows;
};

}  // namespace gradus
