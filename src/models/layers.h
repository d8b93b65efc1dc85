#pragma once

#include "models/options.h"
#include "nn/scope.h"

namespace gradus {

/// How a window is padded.
enum class PaddingMode : uint8_t {
  symmetric,  ///< By half of it on each side, as in PyTorch.
  same,       ///< To give ceil(size / stride), with the odd one at the bottom and right, as in Keras.
  valid,      ///< Not at all.
  even,       ///< As symmetric, but an odd size loses its last row or column.
};

/// What the layers of a model, or of a part of it, have in common.
struct Style {
  PaddingMode padding_mode = PaddingMode::symmetric;  ///< Of convolutions.
  Initializer weight = init::fan_out_normal();
  BatchNormLayer norm;
  /// The L2 penalty that the model's authors fixed for these kernels. Nothing where they left it open.
  std::optional<double> penalty;
  /// For layers in an algebra: a named initializer, and whether batch norm whitens.
  std::optional<std::string> algebra_weight;
  bool whitens = false;
  bool is_auxiliary = false;  ///< Part of an auxiliary head, which is left out of the FLOP count.
};

/// What a search may choose for a layer: most, most - step, and so on down to least.
struct Widths {
  int64_t least = 1, most = 1, step = 1;
  bool joins_input = false;  ///< Whether a residual ties it to the width of the part before.
};

class Layers;
using BuildPart = std::function<Value(const Layers& s, Value x, int64_t width)>;

/// The result of building a model: its outputs, and a record of its layers.
struct Assembly {
  struct Layer {
    std::string name;
    std::string_view kind;
    Shape output;  ///< For one image, in real numbers.
    int64_t parameters = 0;
    std::optional<int64_t> flops;  ///< For one image. Nothing where the count has no rule.
  };
  struct Kernel {
    Value weight;
    std::optional<double> own_penalty;  ///< As in Style.
  };
  /// A stretch of the network that can be built again at other widths.
  struct Part {
    std::string name;
    Shape input;                   ///< For one image.
    bool follows = false;          ///< Whether its input is the output of the part before.
    std::optional<Widths> widths;  ///< Nothing where its own width is fixed.
    BuildPart build;
    Style style;
  };

  Value features;  ///< The head's input. Unset for a model written directly over Scope.
  Value logits, auxiliary_logits;
  /// With keeps_patches: a transformer's last tokens [N, tokens, C], and those of its patches as [N, H, W,
  /// C].
  Value tokens, patches;
  std::vector<Layer> layers;
  std::vector<Kernel> kernels;
  std::vector<Part> parts;
  Value last_part;  ///< Its output.
};

struct Activation {
  std::string_view name;
  Value (*apply)(const Input&);
  std::optional<int64_t> flops;  ///< For each number.
};
extern const Activation kReluActivation, kRelu6Activation, kLeakyReluActivation, kSiluActivation,
    kGeluActivation, kSigmoidActivation, kHardSigmoidActivation, kHardSwishActivation;

struct ConvDetails {
  bool bias = false;
  std::optional<PaddingMode> padding_mode;  ///< By default the style's.
  int64_t dilation = 1;
};

/// Calls the layers of gradus/nn.h with the defaults of a Style, and records each in an Assembly. Widths
/// count real, complex or quaternion channels: a quaternion width of 8 is 32 floats.
class Layers {
 public:
  Layers(Scope scope, const ModelOptions& options, Assembly& assembly);
  Layers operator[](const std::string& name) const;
  Layers operator[](int index) const { return (*this)[std::to_string(index)]; }

  const ModelOptions& options() const { return *options_; }
  int64_t components() const { return ScopeTree::algebra_of(scope_).components; }
  int64_t width(Value x) const { return x.dim(-1) / components(); }
  /// Returns width / model.factor, but at least 1.
  int64_t scaled_width(int64_t width) const;

  Value conv(Value x, int64_t width, int64_t kernel = 1, int64_t stride = 1,
             const ConvDetails& details = {}) const;
  Value depthwise(Value x, int64_t kernel, int64_t stride = 1, const ConvDetails& details = {}) const;
  /// A convolution with a bias, whose filters are fixed: they whiten the patches, and come with both signs.
  Value whiten_patches(Value images, int64_t side) const;
  Value dense(Value x, int64_t width, bool bias = true) const;
  Value norm(Value x) const;
  Value layer_norm(Value x) const;
  /// Multiplies each channel by the parameter `gamma`.
  Value layer_scale(Value x, double initial) const;
  /// A parameter [1, rows, width of x], which starts normal.
  Value embedding(const std::string& name, int64_t rows, Value x, double deviation) const;
  Value attention(Value qkv, int64_t heads) const;

  Value activate(const Activation& activation, Value x) const;
  Value relu(Value x) const { return activate(kReluActivation, x); }
  Value add(Value a, Value b) const;
  Value multiply(Value a, Value b) const;
  Value max_pool(Value x, int64_t kernel, int64_t stride,
                 PaddingMode padding_mode = PaddingMode::valid) const;
  /// As with count_include_pad=False.
  Value avg_pool(Value x, int64_t kernel, int64_t stride,
                 PaddingMode padding_mode = PaddingMode::valid) const;
  /// To [N, 1, 1, C].
  Value global_pool(Value x) const;
  Value global_max_pool(Value x) const;
  /// At the options' rate.
  Value dropout(Value x) const;
  /// Stochastic depth, at `share` times model.drop_path.
  Value drop_path(Value x, const Operand& share) const;

  /// A part whose width a search decides. `build` gets the scope of that name, and calls mask() once.
  Value searched(const std::string& name, Value x, const Widths& widths, const BuildPart& build) const;
  /// In a search, fades the channels that the narrower widths lack. It belongs after any batch norm.
  Value mask(Value x) const;
  /// Wraps the layers after the last searched part, whose cost depends on that part's width.
  Value rest(Value x, const std::function<Value(const Layers&, Value)>& build) const;

  /// Builds a whole network from a function over Scope, not over Layers.
  Value apply(const std::function<Value(const Scope&, Value)>& network, Value images) const;

  /// Takes the images into the algebra, if the body is in one.
  Value begin(Value images);
  /// Call after the stem and each block. If the complex or quaternion part of the network ends here, converts
  /// `live` to real.
  void end_block(std::initializer_list<Value*> live);
  /// Real logits [N, classes], from dropout and `head`, which is in the classifier's algebra. Its parameters
  /// are the model's Head.
  Value classify(Value features, const std::function<Value(const Layers&, Value)>& head) const;
  /// The same, where the head is a dense layer of this name.
  Value classify(Value features, const std::string& name, const Initializer& weight) const;
  void set_auxiliary_logits(Value logits) const { assembly_->auxiliary_logits = logits; }
  void set_tokens(Value tokens, Value patches) const {
    std::tie(assembly_->tokens, assembly_->patches) = std::pair(tokens, patches);
  }

  Style style;

 private:
  Value record(std::string_view kind, Value y, std::optional<int64_t> flops, int64_t parameters = 0) const;
  Initializer kernel_initializer(bool is_depthwise) const;
  Value record_linear(std::string_view kind, Value y, bool bias) const;
  Value convolve(Value x, int64_t width, int64_t kernel, int64_t stride, const ConvDetails& details,
                 bool is_depthwise) const;
  Value enter_part(Assembly::Part part, Value x, int64_t width) const;
  Value enter_algebra(Value x);
  void use_algebra(const Algebra& algebra) { scope_ = ScopeTree::in_algebra(scope_, algebra); }

  Scope scope_;
  const ModelOptions* options_;
  Assembly* assembly_;
  int64_t blocks_ = 0;
};

/// Keras's defaults: `same` padding, Glorot's uniform weights, and a slow batch norm.
Style keras_style();
Initializer glorot_uniform();

}  // namespace gradus
