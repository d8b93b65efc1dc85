#pragma once

#include "gradus/optim.h"

namespace gradus {

/// A factor on the loss that lifts small gradients into the range of fp16. It starts at 2^15, halves after an
/// update that is not finite, and doubles after 2,000 in a row that are.
class LossScale {
 public:
  explicit LossScale(const Scope& scope);

  /// Without the factor again.
  optim::Updates gradients(Value loss, const std::vector<Variable>& parameters) const;
  Effect after(Value is_applied) const;
  /// 1 where a lower factor may mend an update that is not finite.
  Value can_fall() const { return greater(factor_, 1); }

 private:
  Variable factor_, in_a_row_;
};

}  // namespace gradus
