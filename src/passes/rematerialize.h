#pragma once

#include <optional>

#include "passes/fusion.h"

namespace gradus {

/// Trades time for memory. Whenever the tensors in use pass `budget` bytes, some are dropped, and the steps
/// that made them run again when they are next needed. The budget is an aim: a step's own tensors always
/// stay. Gives nothing if that would take over four times the work.
std::optional<Schedule> rematerialize(const Schedule& given, int64_t budget);

}  // namespace gradus
