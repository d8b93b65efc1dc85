#pragma once

#include "formats/onnx/int8.h"
#include "gradus/session.h"

namespace gradus {

/// A copy of a network that rounds as its int8 file will. Each rounding is behind a gate g, as
/// x + g (round(x) - x). One compiled program therefore serves every choice of layers, and at g = 0 the
/// gradient by the gates says, to first order, what each rounding would do to the logits.
class SimulatedInt8 {
 public:
  /// It is built in the graph of the logits. The grids are by position in that graph.
  SimulatedInt8(Value images, Value logits, const std::vector<onnx::WeightLayer>& layers,
                const std::map<int, onnx::Grid>& grids);

  /// For each gate, 1 if the layers' forms make it round, and else 0.
  std::vector<float> gates_for(const std::vector<onnx::WeightLayer>& layers) const;
  /// Gate i rounds the weights of layer i. This is the gate of an activation.
  size_t gate_of(Value activation) const;

  Tensor logits(Session& session, const Tensor& images, const std::vector<float>& gates) const;
  /// For one image: how much each gate's rounding alone would change the sum of direction x logits.
  std::vector<float> effects(Session& session, const Tensor& image, const Tensor& direction) const;

 private:
  std::map<int, size_t> gate_of_;
  Value images_, gates_, direction_, logits_, effects_;
};

}  // namespace gradus
