#pragma once

#include "gradus/session.h"
#include "settings/run_config.h"

namespace gradus {

/// How much each place of a picture speaks for a class: a class activation map (Zhou et al., 2016).
///
/// In a convolutional network it is the last feature map times the logit's gradient there, summed over the
/// channels. A transformer's classifier reads its class token, so there it is applied to each patch's token.
class EvidenceMap {
 public:
  /// In the graph of the images, whose session must hold the model's weights.
  EvidenceMap(const RunConfig& config, Value images);

  /// [rows, columns] over the model's input, for one image of a batch.
  Tensor of(Session& session, const Tensor& batch, int64_t slot, int32_t label) const;

 private:
  Value images_, wanted_, map_;
};

}  // namespace gradus
