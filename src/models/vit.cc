// Vision transformers (Dosovitskiy et al., 2021) and DINOv2 (Oquab et al., 2023; Darcet et al., 2024), with
// timm's tensor names and initial weights.

#include <numeric>

#include "models/models.h"
#include "nn/positions.h"
#include "ops/channels.h"

namespace gradus {
namespace {

constexpr int kTransformerBlocks = 12;
constexpr int64_t kHeadWidth = 64;

Value token_range(Value tokens, int64_t first, int64_t end) { return slice(tokens, {{}, {first, end}}); }

struct Transformer {
  /// [N, tokens, width]: the class token, the registers, and then the patches.
  Value embed(const Layers& s, Value images) const {
    Layers projection = s["patch_embed"]["proj"];
    projection.style.weight = init::fan_in_uniform();
    const Value patches = projection.conv(images, s.scaled_width(width), patch, patch,
                                          {.bias = true, .padding_mode = PaddingMode::valid});
    const Size2d grid(patches.dim(1), patches.dim(2));
    const Shape& size = s.options().input_size;
    const Size2d own_grid = size.empty() ? grid : Size2d(size[0] / patch, size[1] / patch);
    const int64_t count = grid.height * grid.width;
    const auto placed = [&](Value rows, int64_t first) {
      return pad_to(rows, {rows.dim(0), 1 + registers + count, rows.dim(2)}, {0, first, 0});
    };

    Value learned = placed(s.embedding("cls_token", 1, patches, 1e-6), 0);
    if (registers > 0) learned = learned + placed(s.embedding("reg_token", registers, patches, 1e-6), 1);
    // With registers, only the patches have positions.
    const Value positions =
        s.embedding(kPositions, (registers > 0 ? 0 : 1) + own_grid.height * own_grid.width, patches, 0.02);
    learned =
        learned + placed(resample_positions(positions, own_grid, grid), registers > 0 ? 1 + registers : 0);
    return s.add(placed(reshape(patches, {patches.dim(0), count, patches.dim(3)}), 1 + registers), learned);
  }

  /// Only the first `wanted` tokens are computed beyond the attention.
  Value block(const Layers& s, Value x, double depth, int64_t wanted) const {
    const int64_t features = s.width(x);
    const auto join = [&](const char* scale, Value branch, Value shortcut) {
      return s.add(s[scale].drop_path(is_dinov2 ? s[scale].layer_scale(branch, 1e-5) : branch, depth),
                   shortcut);
    };
    const Value qkv = s["attn"]["qkv"].dense(s["norm1"].layer_norm(x), 3 * features);
    Value mixed = s["attn"].attention(qkv, std::gcd(width / kHeadWidth, features));
    if (wanted < x.dim(1)) {
      mixed = token_range(mixed, 0, wanted);
      x = token_range(x, 0, wanted);
    }
    x = join("ls1", s["attn"]["proj"].dense(mixed, features), x);
    const Value hidden =
        s.activate(kGeluActivation, s["mlp"]["fc1"].dense(s["norm2"].layer_norm(x), 4 * features));
    return join("ls2", s["mlp"]["fc2"].dense(hidden, features), x);
  }

  Value operator()(Layers& s, Value images) const {
    const bool pools_patches = s.options().pools_patches;
    s.style.weight = init::normal(0.02);
    Value x = embed(s, images);
    s.end_block({&x});
    for (int i = 0; i < kTransformerBlocks; ++i) {
      const bool needs_patches = pools_patches || s.options().keeps_patches || i < kTransformerBlocks - 1;
      x = block(s["blocks"][i], x, i / (kTransformerBlocks - 1.0), needs_patches ? x.dim(1) : 1);
      s.end_block({&x});
    }
    x = s["norm"].layer_norm(x);
    if (s.options().keeps_patches) {
      s.set_tokens(x, reshape(token_range(x, 1 + registers, x.dim(1)),
                              {x.dim(0), images.dim(1) / patch, images.dim(2) / patch, x.dim(2)}));
      if (!pools_patches) x = token_range(x, 0, 1);
    }
    if (pools_patches)
      x = concatenate({flatten(token_range(x, 0, 1)), mean(token_range(x, 1 + registers, x.dim(1)), {1})});
    return s.classify(x, "head", s.style.weight);
  }

  int64_t width, patch;
  bool is_dinov2 = false;
  int64_t registers = 0;
};

Model transformer(const std::string& name, const std::string& tag, const Transformer& network) {
  return {.name = name,
          .description =
              network.is_dinov2 ? "vision transformer, pretrained without labels" : "vision transformer",
          .input = {224, 224, 3},
          .classes = 1000,
          .build = network,
          .drop_path = 0,
          .patch = network.patch,
          .weights = "timm/" + name + "." + tag,
          .fine_tuning_rate = network.is_dinov2 ? 1e-5 : 3e-5};
}

}  // namespace

std::vector<Model> vit_family() {
  return {transformer("vit_tiny_patch16_224", "augreg_in21k_ft_in1k", {192, 16}),
          transformer("vit_small_patch16_224", "augreg_in21k_ft_in1k", {384, 16}),
          transformer("vit_base_patch16_224", "augreg2_in21k_ft_in1k", {768, 16}),
          transformer("vit_small_patch14_dinov2", "lvd142m", {384, 14, true}),
          transformer("vit_small_patch14_reg4_dinov2", "lvd142m", {384, 14, true, 4}),
          transformer("vit_base_patch14_dinov2", "lvd142m", {768, 14, true}),
          transformer("vit_base_patch14_reg4_dinov2", "lvd142m", {768, 14, true, 4})};
}

}  // namespace gradus
