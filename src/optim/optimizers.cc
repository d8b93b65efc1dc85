#include "gradus/optim.h"

namespace gradus::optim {

Transform sgd(const Operand& rate, const SgdOptions& options) {
  return chain({add_decayed_weights(options.weight_decay), trace(options.momentum, options.nesterov),
                scale_by_learning_rate(rate)});
}

Transform adam(const Operand& rate, const AdamOptions& options) {
  return chain({add_decayed_weights(options.weight_decay),
                scale_by_adam(options.beta1, options.beta2, options.epsilon), scale_by_learning_rate(rate)});
}

Transform adamw(const Operand& rate, const AdamOptions& options) {
  return chain({scale_by_adam(options.beta1, options.beta2, options.epsilon),
                add_decayed_weights(options.weight_decay), scale_by_learning_rate(rate)});
}

}  // namespace gradus::optim
