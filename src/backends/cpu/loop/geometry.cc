#include "backends/cpu/loop/geometry.h"

#include <algorithm>

#include "base/shape.h"
#include "graph/op_def.h"

namespace gradus::cpu {

Geometry::Geometry(const Program& program, const Step& loop) {
  std::vector<Shape> strides;
  for (const std::vector<int>* ids : {&loop.inputs, &loop.outputs}) {
    for (const int id : *ids) {
      strides.push_back(broadcast_strides(program.shape(id), loop.shape));
      accesses.push_back({.size = element_count(program.shape(id)),
                          .is_bf16 = program.nodes[id].type.dtype == kStoredBf16,
                          .reduction = ids == &loop.outputs && program.nodes[id].op->kind == OpKind::reduction
                                           ? program.nodes[id].op
                                           : nullptr});
    }
  }

  // Neighbouring axes become one where each tensor either repeats along both or along neither.
  std::vector<bool> previous;
  for (size_t axis = 0; axis < loop.shape.size(); ++axis) {
    if (loop.shape[axis] == 1) continue;
    std::vector<bool> varies;
    for (const Shape& tensor : strides) varies.push_back(tensor[axis] != 0);
    if (varies != previous) {
      planes.push_back(1);
      for (Access& access : accesses) access.plane_strides.push_back(0);
    }
    planes.back() *= loop.shape[axis];
    for (size_t i = 0; i < accesses.size(); ++i) accesses[i].plane_strides.back() = strides[i][axis];
    previous = varies;
  }

  const auto take_last = [](Shape& shape) {
    const int64_t last = shape.back();
    shape.pop_back();
    return last;
  };
  if (planes.empty()) {
    for (Access& access : accesses) access.has_columns = true;
    return;
  }
  columns = take_last(planes);
  for (Access& access : accesses) access.has_columns = take_last(access.plane_strides) != 0;

  // One number a row is none of the three kinds, and a reduction cannot be whole. Each row is then a plane.
  const auto needs_own_plane = [](const Access& access) {
    return (!access.has_columns || access.reduction != nullptr) && access.plane_strides.back() != 0;
  };
  if (planes.empty() || std::ranges::any_of(accesses, needs_own_plane)) return;
  rows = take_last(planes);
  for (Access& access : accesses) access.row_stride = take_last(access.plane_strides);
}

}  // namespace gradus::cpu
