#pragma once

#include "passes/program.h"

namespace gradus::cpu {

/// Turns a convolution of stride 2 into one of stride 1, where Winograd's method then makes it faster. Each
/// 2 x 2 block of pixels becomes one pixel of four times the channels, and the filters likewise.
Program split_phases(const Program& program);

}  // namespace gradus::cpu
