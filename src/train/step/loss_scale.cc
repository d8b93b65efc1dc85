#include "train/step/loss_scale.h"

namespace gradus {

LossScale::LossScale(const Scope& scope)
    : factor_(scope.state("factor", {f32, {}}, init::constant(0x1p15))),
      in_a_row_(scope.state("finite_updates", {f32, {}}, init::zeros())) {}

optim::Updates LossScale::gradients(Value loss, const std::vector<Variable>& parameters) const {
  optim::Updates all = optim::gradients(loss * factor_, parameters);
  const Value inverse = 1 / factor_;
  for (auto& [parameter, gradient] : all) gradient = gradient * inverse;
  return all;
}

Effect LossScale::after(Value is_applied) const {
  constexpr double kPatience = 2000;
  const Value in_a_row = is_applied * (in_a_row_ + 1);
  const Value waits = less(in_a_row, kPatience);
  const Value change = where(is_applied, 2 - waits, 0.5);
  Effect effect = assign(factor_, minimum(maximum(factor_ * change, 1), 0x1p30));
  return effect += assign(in_a_row_, waits * in_a_row);
}

}  // namespace gradus
