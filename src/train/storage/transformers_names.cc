#include "train/storage/transformers_names.h"

#include <array>
#include <string_view>

namespace gradus {
namespace {

/// Each replaces the first match in what the earlier ones have left.
constexpr auto kTransformersNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"vit.", ""},
    {"dinov2.", ""},
    {"embeddings.cls_token", "cls_token"},
    {"embeddings.position_embeddings", "pos_embed"},
    {"embeddings.patch_embeddings.projection", "patch_embed.proj"},
    {"encoder.layer.", "blocks."},
    {"attention.attention.", "attn."},
    {"attention.output.dense", "attn.proj"},
    {"intermediate.dense", "mlp.fc1"},
    {"output.dense", "mlp.fc2"},
    {"layernorm_before", "norm1"},
    {"layernorm_after", "norm2"},
    {"layernorm", "norm"},
    {"layer_scale1.lambda1", "ls1.gamma"},
    {"layer_scale2.lambda1", "ls2.gamma"},
    {"resnet.", ""},
    {"embedder.embedder.", "layer.0."},
    {"layer.0.convolution", "conv1"},
    {"layer.1.convolution", "conv2"},
    {"layer.2.convolution", "conv3"},
    {"layer.0.normalization", "bn1"},
    {"layer.1.normalization", "bn2"},
    {"layer.2.normalization", "bn3"},
    {"shortcut.convolution", "downsample.0"},
    {"shortcut.normalization", "downsample.1"},
    {"encoder.stages.0.layers", "layer1"},
    {"encoder.stages.1.layers", "layer2"},
    {"encoder.stages.2.layers", "layer3"},
    {"encoder.stages.3.layers", "layer4"},
    {"classifier.1", "fc"},
    {"classifier", "head"},
});

}  // namespace

bool is_transformers_name(const std::string& name) {
  return name.ends_with("embeddings.patch_embeddings.projection.weight") ||
         name.ends_with("embedder.embedder.convolution.weight");
}

std::string timm_name_of(const std::string& name) {
  if (name.ends_with("mask_token") || name.find("pooler.") != std::string::npos) return "";
  std::string renamed = name;
  for (const auto& [theirs, ours] : kTransformersNames) {
    if (const size_t at = renamed.find(theirs); at != std::string::npos)
      renamed.replace(at, theirs.size(), ours);
  }
  return renamed;
}

}  // namespace gradus
