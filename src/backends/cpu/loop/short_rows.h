#pragma once

#include "backends/cpu/kernel.h"

// A small loop whose planes are shorter than a strip, such as a softmax over a few classes, would decode its
// code for each plane. So its broadcast inputs are spread to the loop's full size, and its reductions are
// folded afterwards.
namespace gradus::cpu {

bool has_short_rows(const Program& program, const Step& loop);
Kernel short_rows_kernel(const KernelRequest& request);

}  // namespace gradus::cpu
