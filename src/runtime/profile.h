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

  bool recording = false;
  std::map<std::string, Row> rows;
};

}  // namespace gradus
