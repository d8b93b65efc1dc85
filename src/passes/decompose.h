#pragma once

#include "passes/program.h"

namespace gradus {

/// Replaces each op that has a definition with the simpler ops of that.
Program decompose(const Program& program, const std::function<bool(const Node&)>& is_kept = {});

}  // namespace gradus
