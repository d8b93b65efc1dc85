#include "train/inference/evidence.h"

#include <set>

#include "base/shape.h"
#include "gradus/ops.h"
#include "graph/graph_data.h"
#include "train/setup/model.h"

namespace gradus {
namespace {

/// The last value on the way to the logits that still has the picture's places, or else the images.
Value last_feature_map(Value logits, Value images) {
  GraphData& graph = GraphData::of(logits);
  for (std::set<int> open{GraphData::id(logits)}; !open.empty(); open.erase(std::prev(open.end()))) {
    const Value value = graph.value(*open.rbegin());
    if (value.rank() == 4 && value.dim(0) == kBatch && value.dim(1) > 1 && value.dim(2) > 1 &&
        value.dtype() == f32)
      return value;
    open.insert(GraphData::node(value).inputs.begin(), GraphData::node(value).inputs.end());
  }
  return images;
}

}  // namespace

EvidenceMap::EvidenceMap(const RunConfig& config, Value images) : images_(images) {
  const Assembly model = assemble_with_patches(config, Scope(images.graph()), images);
  wanted_ = images.graph().placeholder("evidence.class", model.logits.type());
  const Value logit = sum(model.logits * wanted_);
  if (const Value patches = model.patches) {
    const Value weights = sum(grad(logit, model.tokens), {1});
    map_ = sum(patches * reshape(weights, {kBatch, 1, 1, patches.dim(3)}), {3});
  } else {
    const Value features = last_feature_map(model.logits, images);
    map_ = sum(features * grad(logit, features), {3});
  }
}

Tensor EvidenceMap::of(Session& session, const Tensor& batch, int64_t slot, int32_t label) const {
  const Tensor image({f32, bind_batch(images_.shape(), 1)});
  std::ranges::copy(batch.values().subspan(slot * image.values().size(), image.values().size()),
                    image.values().begin());
  const Tensor wanted({f32, {1, wanted_.dim(1)}});
  wanted.values()[label] = 1;
  return Tensor::of(session.eval(map_, {{images_, image}, {wanted_, wanted}}).to_vector(),
                    {map_.dim(1), map_.dim(2)});
}

}  // namespace gradus
