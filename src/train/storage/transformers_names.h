#pragma once

#include <string>

// The names that the transformers library gives the tensors of ViT, DINOv2 and ResNet.
namespace gradus {

/// Whether a file with this tensor is in that format.
bool is_transformers_name(const std::string& name);

/// timm's name for the tensor, or an empty one if timm's model lacks it. The three parts of `attn.qkv` become
/// `attn.query`, `attn.key` and `attn.value`.
std::string timm_name_of(const std::string& name);

}  // namespace gradus
