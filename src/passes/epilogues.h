#pragma once

#include "ops/matmul.h"
#include "passes/program.h"

namespace gradus {

/// A matmul with the element-wise steps that follow it. Its inputs are the matmul's, and then one for each
/// step that takes one. The attribute is a FusedMatmulSpec.
extern const OpDef kFusedMatmul;

/// In the order in which they are applied: + a vector, GELU, * a vector, and + a tensor of the result's
/// shape.
enum class EpilogueStep : uint8_t { bias, gelu, scale, residual };

struct FusedMatmulSpec {
  bool operator==(const FusedMatmulSpec&) const = default;
  MatmulSpec matmul;
  std::vector<EpilogueStep> steps;  ///< Ascending.
};

/// For a node of kMatmul, which has no steps, or of kFusedMatmul.
FusedMatmulSpec fused_spec_of(const Node& node);

/// Fuses each dense layer over tokens with what follows it, as far as nothing else needs the values between.
Program fuse_epilogues(const Program& program);

}  // namespace gradus
